package engine

// Tips that tell a cluster client where to send a command, and what to make of the replies.
var (
	OnEveryNode    = []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	OnEveryShard   = []string{"request_policy:all_shards", "response_policy:all_succeeded"}
	ReportPerShard = []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}
)
