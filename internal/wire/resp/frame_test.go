package resp

import (
	"errors"
	"testing"
)

func TestScannerFindsAReplyHoweverItIsCut(t *testing.T) {
	for _, whole := range []string{
		"+OK\r\n", "$-1\r\n", "*-1\r\n", "*0\r\n", "$0\r\n\r\n", "$4\r\n\r\n\r\n\r\n", "=5\r\ntxt:a\r\n", "|1\r\n+a\r\n+b\r\n:1\r\n",
		"*3\r\n%1\r\n$1\r\nk\r\n~2\r\n,1.5\r\n_\r\n-ERR x\r\n>1\r\n#t\r\n",
	} {
		var s Scanner
		for cut := range len(whole) {
			if n, err := s.Next([]byte(whole[:cut])); n != 0 || err != nil {
				t.Fatalf("%q gave %d, %v", whole[:cut], n, err)
			}
		}
		if n, err := s.Next([]byte(whole + "+next\r\n")); n != len(whole) || err != nil {
			t.Errorf("%q gave %d, %v", whole, n, err)
		}
	}
}

func TestScannerRefusesWhatIsNotRESP(t *testing.T) {
	for _, bad := range []string{"\n", "+OK\n", "HTTP/1.1 400\r\n", "$-2\r\n", "*x\r\n", "$9999999999\r\n", "?1\r\n"} {
		if _, err := new(Scanner).Next([]byte(bad)); !errors.Is(err, errMalformed) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
