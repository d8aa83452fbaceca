package main

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
)

// lifecyclePrefixes start the lines that controller-runtime logs for each step of starting and stopping.
var lifecyclePrefixes = []string{"Starting ", "Stopping ", "Shutdown signal ", "All workers ", "Wait completed", "Registering "}

// newLogger writes JSON lines, and logs those steps only at the debug level.
func newLogger(out io.Writer, level slog.Level) *slog.Logger {
	handler := slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})
	if level <= slog.LevelDebug {
		return slog.New(handler)
	}
	return slog.New(quietHandler{handler})
}

type quietHandler struct{ slog.Handler }

func (t quietHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level == slog.LevelInfo && slices.ContainsFunc(lifecyclePrefixes, func(start string) bool { return strings.HasPrefix(record.Message, start) }) {
		return nil
	}
	return t.Handler.Handle(ctx, record)
}

func (t quietHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietHandler{t.Handler.WithAttrs(attrs)}
}

func (t quietHandler) WithGroup(name string) slog.Handler {
	return quietHandler{t.Handler.WithGroup(name)}
}
