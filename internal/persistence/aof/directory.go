package aof

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/persistence/disk"
)

const incrementSuffix = ".incr.aof"

// directory names the files of one append-only file.
type directory struct {
	fs         disk.FS
	dir, name  string
	partSyntax *regexp.Regexp
}

func newDirectory(fsys disk.FS, dir, name string) directory {
	return directory{fsys, dir, name, regexp.MustCompile(`^` + regexp.QuoteMeta(name) + `\.([0-9]{1,18})\.(base\.rdb|base\.aof|incr\.aof)$`)}
}

func (d directory) path(name string) string { return filepath.Join(d.dir, name) }
func (d directory) manifestPath() string    { return d.path(d.name + ".manifest") }

// firstPath exists while the first manifest is in the making. It tells the
// remains of that attempt from files whose manifest has been lost.
func (d directory) firstPath() string { return d.path(disk.TempPrefix + d.name + ".first") }

// readManifest returns nil if there has never been one.
func (d directory) readManifest() (manifest, error) {
	text, err := disk.ReadFile(d.fs, d.manifestPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.checkUnused()
	}
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.manifestPath(), err)
	}
	return m, nil
}

func (d directory) checkUnused() error {
	names, err := d.fs.List(d.dir)
	switch i := slices.IndexFunc(names, d.partSyntax.MatchString); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case i >= 0 && !slices.Contains(names, filepath.Base(d.firstPath())):
		return fmt.Errorf("%s is missing, but %s is there: restore the manifest, or move the directory away to start without it", d.manifestPath(), names[i])
	}
	return err
}

func (d directory) writeManifest(m manifest) error {
	return disk.WriteFile(d.fs, d.manifestPath(), m.bytes())
}

// prepare makes the directory ready for files that no manifest lists yet.
func (d directory) prepare() error {
	if err := d.fs.Mkdir(d.dir); err != nil {
		return err
	}
	if err := d.fs.SyncDir(filepath.Dir(d.dir)); err != nil {
		return err
	}
	f, err := d.fs.Create(d.firstPath())
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), d.fs.SyncDir(d.dir))
}

// nextParts names a base and an increment that come after every file in the
// directory and in m.
func (d directory) nextParts(m manifest) (base, increment part, err error) {
	names, err := d.fs.List(d.dir)
	var last int64
	for _, p := range m {
		last = max(last, p.sequence)
	}
	for _, name := range names {
		if match := d.partSyntax.FindStringSubmatch(name); match != nil {
			sequence, _ := strconv.ParseInt(match[1], 10, 64) // The syntax bounds it.
			last = max(last, sequence)
		}
	}
	stem := fmt.Sprintf("%s.%d", d.name, last+1)
	return part{stem + ".base.rdb", last + 1, kindBase}, part{stem + incrementSuffix, last + 1, kindIncrement}, err
}

// extend creates an increment and lists it after the files of m.
func (d directory) extend(m manifest, increment part) (manifest, disk.File, error) {
	file, err := d.fs.Create(d.path(increment.name))
	if err != nil {
		return m, nil, err
	}
	longer := append(slices.Clip(m), increment)
	if err = d.fs.SyncDir(d.dir); err == nil {
		err = d.writeManifest(longer)
	}
	if err != nil {
		return m, nil, errors.Join(err, file.Close())
	}
	return longer, file, nil
}

// sweep deletes the parts that m, which must be durable, does not list, and
// the remains of unfinished ones.
func (d directory) sweep(m manifest) error {
	names, err := d.fs.List(d.dir)
	for _, name := range names {
		listed := slices.ContainsFunc(m, func(p part) bool { return p.name == name })
		ours := d.partSyntax.MatchString(strings.TrimPrefix(name, disk.TempPrefix)) || d.path(name) == d.firstPath()
		if ours && !listed {
			err = errors.Join(err, d.fs.Remove(d.path(name)))
		}
	}
	return err
}
