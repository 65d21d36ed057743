package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shoal/internal/base/words"
	"shoal/internal/persistence/disk"
)

const (
	fileFormat   = "redisconf"
	maxFileBytes = 4 << 20
	maxFiles     = 256 // in all, which also ends a file that includes itself
)

// viper consults this global list even for a codec in a private registry.
var allowFileFormat = sync.OnceFunc(func() { viper.SupportedExts = append(viper.SupportedExts, fileFormat) })

func newViper(l *loader) *viper.Viper {
	allowFileFormat()
	v := viper.NewWithOptions(viper.WithDecoderRegistry(l))
	v.SetConfigType(fileFormat)
	return v
}

// Decoder implements viper.DecoderRegistry.
func (l *loader) Decoder(string) (viper.Decoder, error) { return l, nil }

// Decode implements viper.Decoder for the redis.conf format.
func (l *loader) Decode(content []byte, to layer) error { return l.addLines(to, l.mainFile, content) }

func (l *loader) readMainFile(layers *viper.Viper, path string) error {
	l.mainFile = path
	content, err := l.readFile(path)
	if err != nil {
		return err
	}
	err = layers.ReadConfig(bytes.NewReader(content))
	if wrapped, ok := errors.AsType[viper.ConfigParseError](err); ok {
		return wrapped.Unwrap()
	}
	return err
}

func (l *loader) readFile(path string) ([]byte, error) {
	if l.files++; l.files > maxFiles {
		return nil, fmt.Errorf("more than %d settings files; does %s include itself?", maxFiles, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MB, too large for a settings file", path, maxFileBytes>>20)
	}
	return content, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (l *loader) addLines(to layer, path string, content []byte) error {
	for i, line := range strings.Split(lineEnds.Replace(string(content)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			if strings.HasPrefix(line, overruleMark) {
				l.marks = append(l.marks, line)
			}
			continue
		}
		origin := fmt.Sprintf("%s, line %d", path, i+1)
		parts, err := words.Split(line)
		if err != nil && strings.Contains(strings.ReplaceAll(line, "\t", " "), " #") {
			err = fmt.Errorf("%w; %w", err, words.ErrComment)
		}
		if err == nil && hasComment(parts) {
			err = words.ErrComment
		}
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		if len(parts) == 0 {
			continue
		}
		if err := l.add(to, directive{origin, parts[0], parts[1:]}, true); err != nil {
			return err
		}
	}
	return nil
}

// hasComment reports whether a word that starts with # follows a line's value. The value
// itself may start so, as a password, a command's new name or a user's hash does.
func hasComment(line []string) bool {
	if len(line) == 0 || IsIgnored(line[0]) || strings.EqualFold(line[0], "user") {
		return false
	}
	after := 2
	if strings.EqualFold(line[0], "rename-command") {
		after = 3
	}
	return len(line) > after && (line[after-1] == "#" || slices.ContainsFunc(line[after:], func(word string) bool { return strings.HasPrefix(word, "#") }))
}

// include reads the files that a directive names. As in Redis, the path is
// relative to the working directory, and a pattern may match nothing.
func (l *loader) include(to layer, d directive) error {
	if len(d.words) != 1 {
		return fmt.Errorf("%s: include takes one path, not %d", d.origin, len(d.words))
	}
	paths := d.words
	if strings.ContainsAny(paths[0], "*?[") {
		var err error
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return fmt.Errorf("%s: include: %w", d.origin, err)
		}
		// Glob takes a folder that it may not read for an empty one, and the passwords may be there.
		if _, err := os.ReadDir(filepath.Dir(d.words[0])); errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("%s: include: %w", d.origin, err)
		}
	}
	for _, path := range paths {
		content, err := l.readFile(path)
		if err != nil {
			return fmt.Errorf("%s: include: %w", d.origin, err)
		}
		if err := l.addLines(to, path, content); err != nil {
			return err
		}
	}
	return nil
}

// ReplaceFile replaces a file of settings or users in one step. It keeps any link
// to it and its permissions, but those of "others" only if it has no secrets.
func ReplaceFile(path string, content []byte, secrets bool) error {
	mode := fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		info, err := os.Stat(target)
		if err != nil {
			return err
		}
		path, mode = target, info.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if secrets {
		mode &^= 0o007
	}
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(mode), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what a failure has left
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	// A power cut must not bring back a password that was withdrawn.
	return disk.OS{}.SyncDir(filepath.Dir(path))
}
