package acl

// Lines returns the users' lines for a settings file. The default user has none
// while its password says all about it, since one would override a later edit of that.
func (u *Users) Lines(defaultPassword string) (lines []string) {
	implied := withPassword(defaultRules(), defaultPassword).String()
	for _, user := range u.All() {
		if user != u.standard || user.Rules().String() != implied {
			lines = append(lines, user.String())
		}
	}
	return lines
}
