package proc

// Cold has the settings under which Shoal sends every value to disk at once, and keeps none that it reads.
var Cold = []string{"--tier-max-size", "1gb", "--tier-spill-percent", "0", "--tier-min-value-size", "0"}
