package main

import (
	"fmt"
	"io"
	"strconv"
	"time"
)

// row is what one contender achieved. A zero figure was not measured.
type row struct {
	who         string
	err         error
	count       int
	median, p99 time.Duration
	memory      memory
	// bytes and tools are the means of a reply.
	bytes, tools float64
}

// report prints rows as they come.
type report struct {
	out      io.Writer
	failures int
}

// Two spaces part the columns, since a cell may hold one.
const (
	subjectColumns = "%6s  %-26s  %7s  %-26s"
	figureColumns  = "  %9s  %9s  %7s  %7s  %7s  %7s  %9s  %6s\n"
)

func newReport(out io.Writer) *report {
	fmt.Fprintf(out, subjectColumns+figureColumns, "tools", "work", "clients", "who", "median", "p99", "samples", "MiB", "of data", "÷ first", "reply KiB", "listed")
	return &report{out: out}
}

// print gives each row's ratio to the first: of medians, or else of memory.
func (r *report) print(size int, work string, clients int, rows []row) {
	for i, row := range rows {
		fmt.Fprintf(r.out, subjectColumns, strconv.Itoa(size), work, figure(float64(clients), 0), row.who)
		if row.err != nil {
			r.failures++
			fmt.Fprintf(r.out, "  FAILED: %.400v\n", row.err)
			continue
		}
		var ratio float64
		switch first := rows[0]; {
		case i > 0 && first.median > 0:
			ratio = float64(row.median) / float64(first.median)
		case i > 0 && first.memory.all > 0:
			ratio = float64(row.memory.all) / float64(first.memory.all)
		}
		fmt.Fprintf(r.out, figureColumns, span(row.median), span(row.p99), figure(float64(row.count), 0),
			mebibytes(row.memory.all), mebibytes(row.memory.data), figure(ratio, 2), figure(row.bytes/(1<<10), 1), figure(row.tools, 1))
	}
}

func (r *report) err() error {
	if r.failures > 0 {
		return fmt.Errorf("rows that failed: %d", r.failures)
	}
	return nil
}

func figure(value float64, decimals int) string {
	if value == 0 {
		return "-"
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func mebibytes(bytes int64) string { return figure(float64(bytes)/(1<<20), 1) }

func span(d time.Duration) string {
	switch {
	case d == 0:
		return "-"
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < time.Second:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
