package slots

import "github.com/sigurn/crc16"

var xmodem = crc16.MakeTable(crc16.CRC16_XMODEM)

// beforeZeros[n][b] is the checksum of byte b followed by n zeros.
var beforeZeros = func() (table [8][256]uint16) {
	for n := range table {
		for b := range table[n] {
			text := [8]byte{byte(b)}
			table[n][b] = crc16.Checksum(text[:n+1], xmodem)
		}
	}
	return table
}()

// checksum equals crc16.Checksum. That waits for each byte's lookup before it can
// start the next; the checksum is linear, so eight can be looked up at once.
func checksum(p []byte) (crc uint16) {
	for t := &beforeZeros; len(p) >= 8; p = p[8:] {
		crc = t[7][p[0]^byte(crc>>8)] ^ t[6][p[1]^byte(crc)] ^ t[5][p[2]] ^ t[4][p[3]] ^ t[3][p[4]] ^ t[2][p[5]] ^ t[1][p[6]] ^ t[0][p[7]]
	}
	return crc16.Update(crc, p, xmodem)
}
