package secret

import (
	"strings"
	"testing"
)

func TestHideInFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--requirepass|two|words|--port|7000":             "--requirepass|*|*|--port|7000",
		"--cluster-secret=x|--cluster-secret-optional|no": "--cluster-secret=*|--cluster-secret-optional|no",
		"--masterauth x|--tls-auth-clients|no":            "--masterauth *|--tls-auth-clients|no",
		"--user|app|on|>two|words|--user|b on >x ~*":      "--user|app|on|>*|*|--user|b on >*",
		"import|redis://u:p@ss/w@host:1|127.0.0.1:2":      "import|redis://*@host:1|127.0.0.1:2",
		"status|user:x@host:1":                            "status|user:*@host:1",
		"/etc/shoal@1/secret/auth.conf|--bind|::1":        "/etc/shoal@1/secret/auth.conf|--bind|::1",
		"--dir|/run/secret|--aclfile|users.acl":           "--dir|/run/secret|--aclfile|users.acl",
		"backup|/mnt/secret|host:1":                       "backup|/mnt/secret|host:1",
	} {
		if got := strings.Join(HideInFlags(strings.Split(line, "|"), "*"), "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHideInCommand(t *testing.T) {
	for line, want := range map[string]string{
		"HELO|3|auth|me|--x":    "HELO|3|auth|(redacted)|(redacted)",
		"AUTH x":                "AUTH (redacted)",
		"CONFG|SET|requirepass": "CONFG|SET|requirepass",
		"GTE|author|>":          "GTE|author|>",
	} {
		if got := strings.Join(HideInCommand(strings.Split(line, "|")), "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
