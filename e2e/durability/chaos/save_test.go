package chaos

func save(f *fault) error {
	commands := []string{"SAVE", "BGSAVE", "BGREWRITEAOF", "BGREWRITEAOF"}
	return f.send(f.pick(f.joined(f.view)), commands[f.dice.IntN(len(commands))])
}
