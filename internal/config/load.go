package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"
)

const environmentPrefix = "SHOAL_"

// Load reads the settings from the words after "shoal server", which are an
// optional file and then "--name value ..." flags, and from the SHOAL_*
// variables of environ. Flags beat the environment, which beats the file.
func Load(args, environ []string) (*Store, error) {
	file, flags, err := splitArguments(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == ForceUsersFlag }))
	if err != nil {
		return nil, err
	}
	l := newLoader()
	l.forceUsers = slices.Contains(args, ForceUsersFlag)
	layers := newViper(l)
	for _, s := range table() {
		layers.SetDefault(s.name, s.initial)
	}
	if file != "" {
		if file, err = filepath.Abs(file); err != nil {
			return nil, err
		}
		if err := l.readMainFile(layers, file); err != nil {
			return nil, err
		}
	}
	if err := l.readEnvironment(layers, environ); err != nil {
		return nil, err
	}
	if err := l.readFlags(layers, flags); err != nil {
		return nil, err
	}

	// viper's typed getters read "yes" as false and "1k" as 0, so the table
	// parses the winning strings.
	settings := Defaults()
	for _, s := range table() {
		if err := s.assign(settings, layers.GetString(s.name)); err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		if lines := s.value.lines; lines != nil {
			*lines(settings) = *lines(l.scratch)
		}
	}
	if settings.Dir, err = existingDirectory(settings.Dir); err != nil {
		return nil, fmt.Errorf("dir: %w", err)
	}
	if err := refusePlaceholders(nil, settings); err != nil {
		return nil, err
	}
	slices.Sort(l.ignored)
	store := &Store{
		file: file, ignored: slices.Compact(l.ignored), environment: l.environment,
		overrides: l.overrides, atStart: settings, named: l.named, forceUsers: l.forceUsers,
	}
	store.current.Store(settings)
	store.Check(refusePlaceholders)
	return store, nil
}

func existingDirectory(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", path)
	}
	return filepath.Abs(path)
}

// directive is one setting as it was given: a line, a variable or a flag.
type directive struct {
	origin string // where a user finds it; never the value, which may be a secret
	name   string
	words  []string
}

// layer maps a setting's name to its text, in the form that viper takes.
type layer = map[string]any

// loader checks directives one at a time, so that an error can name its line.
type loader struct {
	// scratch has had every directive applied, which lets one that gives only
	// a part of a value keep the rest.
	scratch     *Settings
	ignored     []string
	mainFile    string
	environment map[string]string
	files       int // read so far, includes too
	// named has the settings that were given, and marks the file's comments that start with overruleMark.
	named      map[string]bool
	marks      []string
	overrides  []override
	forceUsers bool
}

func newLoader() *loader { return &loader{scratch: Defaults(), named: map[string]bool{}} }

// add checks a directive and puts it in the layer.
func (l *loader) add(to layer, d directive, inFile bool) error {
	if strings.EqualFold(d.name, "include") {
		return l.include(to, d)
	}
	s := lookup(d.name)
	if s == nil {
		return unknownSetting(d, inFile)
	}
	if s.value.lines != nil {
		if err := addLine(s.value.lines(l.scratch), d, inFile); err != nil {
			return fmt.Errorf("%s: %s: %w", d.origin, s.name, err)
		}
		return nil
	}
	if swallowed := swallowedSecret(d.words); swallowed != nil && (s.value.list || len(d.words) > 1) {
		return fmt.Errorf("%s: %s stands among the values of %s; give it as a setting of its own", d.origin, swallowed.name, s.name)
	}
	if !s.value.list && len(d.words) != 1 {
		return fmt.Errorf("%s: %s takes one value, not %d", d.origin, s.name, len(d.words))
	}
	text := strings.Join(d.words, " ")
	if earlier, ok := to[s.name].(string); ok && inFile && s.value.addsUp && text != "" {
		text = earlier + " " + text
	}
	if err := s.assign(l.scratch, text); err != nil {
		return fmt.Errorf("%s: %s: %w", d.origin, s.name, err)
	}
	to[s.name] = s.value.format(l.scratch)
	if text != "" || !strings.HasPrefix(d.origin, environmentPrefix) {
		l.named[s.name] = true
	}
	if s.effect == ignored {
		l.ignored = append(l.ignored, s.name)
	}
	return nil
}

func (l *loader) readEnvironment(layers *viper.Viper, environ []string) error {
	given := layer{}
	for _, entry := range environ {
		variable, text, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(variable, environmentPrefix)
		if !ours {
			continue
		}
		name = strings.ReplaceAll(name, "_", "-")
		if lookup(name) == nil {
			// Not an error: Kubernetes, for one, sets SHOAL_SERVICE_HOST.
			l.ignored = append(l.ignored, variable)
			continue
		}
		if err := l.addOverride(given, directive{variable, name, []string{text}}, false); err != nil {
			return err
		}
	}
	l.environment = map[string]string{}
	for name := range given {
		l.environment[name] = lookup(name).value.format(l.scratch)
	}
	return layers.MergeConfigMap(given)
}

func (l *loader) readFlags(layers *viper.Viper, flags []directive) error {
	given := layer{}
	for _, flag := range flags {
		if err := l.addOverride(given, flag, true); err != nil {
			return err
		}
	}
	for name, text := range given {
		layers.Set(name, text)
	}
	return nil
}

// splitArguments reads flags as Redis does: each takes all the words up to the
// next one, which pflag cannot do.
func splitArguments(args []string) (file string, flags []directive, err error) {
	for i, arg := range args {
		flag, isFlag := strings.CutPrefix(arg, "--")
		switch {
		case isFlag:
			name, text, joined := strings.Cut(flag, "=")
			d := directive{origin: "flag --" + name, name: name}
			if lookup(name) == nil {
				shown, _ := shownName(name)
				d.origin = "flag --" + shown
			}
			if joined {
				d.words = []string{text}
			}
			flags = append(flags, d)
		case len(flags) > 0:
			last := &flags[len(flags)-1]
			last.words = append(last.words, arg)
		case i == 0 && !strings.HasPrefix(arg, "-"):
			file = arg
		default:
			return "", nil, errors.New("give at most one settings file, then settings as --name value")
		}
	}
	return file, flags, nil
}
