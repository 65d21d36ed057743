// Package process owns what the general settings ask of a running server: its
// log, its pid file and its title. Of Shoal it may import only config and secret.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"shoal/internal/config"
)

// Process is a server's open log and written pid file.
type Process struct {
	// Logger writes one line an event, and follows loglevel as it changes.
	Logger *slog.Logger

	output  *output
	pidFile string
}

var levels = map[config.LogLevel]slog.Level{
	config.LogDebug:   slog.LevelDebug,
	config.LogVerbose: slog.LevelInfo - 2,
	config.LogNotice:  slog.LevelInfo,
	config.LogWarning: slog.LevelWarn,
	config.LogNothing: slog.LevelError + 1,
}

// Open starts the log, and warns once of the settings that have no effect.
func Open(store *config.Store) (*Process, error) {
	settings := store.Current()
	level := new(slog.LevelVar)
	level.Set(levels[settings.LogLevel])
	store.Watch(func(_, next *config.Settings) { level.Set(levels[next.LogLevel]) })

	out := &output{to: os.Stdout}
	if settings.LogFile != "" {
		file := logFile(settings.Path(settings.LogFile))
		if _, err := file.Write(nil); err != nil {
			return nil, fmt.Errorf("logfile: %w", err)
		}
		out.to = file
	}
	p := &Process{Logger: slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})), output: out}
	ReportSettings(store, p.Logger)
	if settings.PidFile != "" {
		p.writePidFile(settings.Path(settings.PidFile))
	}
	return p, nil
}

// ReportSettings warns of what was given and has no effect.
func ReportSettings(store *config.Store, logger *slog.Logger) {
	if ignored := store.Ignored(); len(ignored) > 0 {
		logger.Warn("these settings have no effect in Shoal and are ignored", "settings", strings.Join(ignored, " "))
	}
	if overruled := store.Overruled(); len(overruled) > 0 {
		logger.Warn("the settings file overrules a variable or flag that has not changed since CONFIG REWRITE; update or remove that", "settings", strings.Join(overruled, " "))
	}
}

// writePidFile only warns of a failure, as Redis does: its stock settings name
// a file that only root can write.
func (p *Process) writePidFile(path string) {
	if err := os.WriteFile(path, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		p.Logger.Warn("cannot write the pid file", "error", err)
		return
	}
	p.pidFile = path
}

// Close gives the last lines a second to reach the log, and removes the pid file.
// The Logger stays usable.
func (p *Process) Close() error {
	p.output.wait(time.Second)
	if p.pidFile == "" {
		return nil
	}
	if err := os.Remove(p.pidFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// logFile is a path that is opened for each line, so that logrotate needs no
// signal.
type logFile string

func (path logFile) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}
