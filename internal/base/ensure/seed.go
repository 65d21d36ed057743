package ensure

import "flag"

// SeedProperties makes the checks of package rapid the same in every run, unless
// -rapid.seed says otherwise: 0 draws a seed. It is for TestMain.
func SeedProperties() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
