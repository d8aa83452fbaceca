package main

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
)

// chatter starts the lines with which controller-runtime narrates each step of starting and stopping.
var chatter = []string{"Starting ", "Stopping ", "Shutdown signal ", "All workers ", "Wait completed", "Registering "}

// newLogger writes JSON lines, and keeps that narration for the debug level.
func newLogger(out io.Writer, level slog.Level) *slog.Logger {
	handler := slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})
	if level <= slog.LevelDebug {
		return slog.New(handler)
	}
	return slog.New(terse{handler})
}

type terse struct{ slog.Handler }

func (t terse) Handle(ctx context.Context, record slog.Record) error {
	if record.Level == slog.LevelInfo && slices.ContainsFunc(chatter, func(start string) bool { return strings.HasPrefix(record.Message, start) }) {
		return nil
	}
	return t.Handler.Handle(ctx, record)
}

func (t terse) WithAttrs(attrs []slog.Attr) slog.Handler { return terse{t.Handler.WithAttrs(attrs)} }

func (t terse) WithGroup(name string) slog.Handler { return terse{t.Handler.WithGroup(name)} }
