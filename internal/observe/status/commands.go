package status

import (
	"net"
	"regexp"
	"strings"
)

// The programs that advice names, as each command begins.
const (
	toolPrefix = "`shoal cluster "
	cliPrefix  = "`valkey-cli "
)

// tool writes a run of "shoal cluster" for advice.
func tool(args ...string) string { return toolPrefix + strings.Join(args, " ") + "`" }

// send writes a run of valkey-cli that sends a request to a node.
func send(address, request string) string {
	host, port, _ := net.SplitHostPort(address) // A node's address has both.
	return cliPrefix + "-h " + host + " -p " + port + " " + request + "`"
}

// sending is send, for flagEach.
func sending(request string) func(*Node) string {
	return func(n *Node) string { return send(n.Address, request) }
}

// fix writes the run of valkey-cli that gives each slot to the master that has its keys.
// Unlike redis-cli, it looks in every database.
func (r *Report) fix() string {
	host, port, _ := net.SplitHostPort(r.Source) // It has been dialled.
	return cliPrefix + "--cluster fix " + host + ":" + port + "`"
}

// forget writes the command that removes a node that is down.
func (r *Report) forget(n *Node) string { return tool("remove-node", n.ID, "--via", r.Source) }

// addReplica writes the command that adds an empty node, as a replica where one is needed most.
func (r *Report) addReplica(address string) string {
	return tool("add-node", address, r.Source, "--replica")
}

// addReplicaOf writes the command that adds a new node to the shard of a master.
func (r *Report) addReplicaOf(master *Node) string {
	return tool("add-node", "NEW", r.Source, "--replica-of", master.Address)
}

// set writes the command that gives all nodes a setting or, where no cluster can keep one, those that give it to some.
func (r *Report) set(nodes []*Node, name, value string) string {
	if r.Standalone || r.upgrading() {
		return setEach(nodes, name, value)
	}
	return r.setShared(name, value)
}

func (r *Report) setShared(name, value string) string {
	return tool("config", "set", r.Source, name, shellWord(value))
}

func setEach(nodes []*Node, name, value string) string {
	return each(nodes, sending("CONFIG SET "+name+" "+value)) + ", and put that in the settings"
}

// AddOptions gives each command in the advice the options by which the nodes are reached.
func (a *Assessment) AddOptions(options []string) {
	var text strings.Builder
	for _, option := range options {
		text.WriteString(plain(shellWord(option)) + " ")
	}
	adding := strings.NewReplacer(toolPrefix, toolPrefix+text.String(), cliPrefix, cliPrefix+text.String())
	for i := range a.Risks {
		a.Risks[i].Advice = adding.Replace(a.Risks[i].Advice)
	}
}

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes a word, if a shell would not take it as it is.
func shellWord(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}
