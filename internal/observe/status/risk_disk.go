package status

import "fmt"

// diskAdvice has an entry for each disk_state but "sound".
var diskAdvice = map[string]string{
	"slow":    "Look for other load on that disk, or move the node to a faster one. It counts as sound after five node timeouts without a stall.",
	"full":    "Free space in its dir and its tier-dir, or enlarge the disk. It recovers by itself; do not restart it first.",
	"failing": "Read its log and the kernel's. It recovers by itself once the disk works; otherwise replace the node.",
	"hung":    "Check the device and its mount. It recovers by itself once the disk answers; a restart does not help. Otherwise replace the node.",
}

func (a *Assessment) checkDisks() {
	for shard, node := range a.Nodes() {
		f := node.Facts
		if f == nil || diskAdvice[f.Disk] == "" {
			continue
		}
		grade, advice := Warning, diskAdvice[f.Disk]
		if serves := node == &shard.Master && (len(shard.Slots) > 0 || a.Standalone); serves && f.Disk != "slow" {
			grade = Critical
		}
		if node == &shard.Master && !a.Standalone {
			advice += " A replica that is in sync and has a sound disk takes over unasked."
		}
		a.add(grade, "disk-"+f.Disk, []*Node{node}, fmt.Sprintf("The disk of %s is %s: %s.", node.Address, f.Disk, f.DiskCause), advice)
	}
}
