package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ripgrep chooses the files that Search does, and otherwise has its fastest settings: parallel, unsorted and ASCII.
var ripgrep = []string{
	"rg", "--no-config", "--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-dot", "--no-ignore-parent",
	"--no-ignore-global", "--no-ignore-exclude", "--no-unicode", "--line-number",
}

// Each tree gets a file that all the queries find, so that none can pass by finding nothing.
const (
	plantedName = "planted.awk"
	plantedText = "ErrNoHeadway\nA Thunderstorm\ncharacteristics representation \nfunc newWidgetFactory(\n"
)

// treeQueries are the tools' arguments besides the path, and ripgrep's flags for the same.
var treeQueries = []struct {
	name, tool, arguments string
	flags                 []string
}{
	{"literal", "search", `"pattern":"ErrNoHeadway"`, []string{"ErrNoHeadway"}},
	{"any-case", "search", `"pattern":"thunderstorm","ignoreCase":true`, []string{"-i", "thunderstorm"}},
	{"regexp", "search", `"pattern":"func \\w+WidgetFactory\\("`, []string{`func \w+WidgetFactory\(`}},
	{"5-words", "search", `"pattern":"understorm|blizzards|monsoons|heatwave|drizzling"`, []string{"understorm|blizzards|monsoons|heatwave|drizzling"}},
	{"no-literal", "search", `"pattern":"[a-z]{15}\\s[a-z]{14}\\s"`, []string{`[a-z]{15}\s[a-z]{14}\s`}},
	// Unlike a glob, a file type does not override what is ignored.
	{"glob", "list", `"glob":"*.awk"`, []string{"--files", "--type-add=x:*.awk", "--type=x"}},
}

// timeFileTools times the built-in file tools over MCP, beside the commands that do the same.
func (s *suite) timeFileTools(ctx context.Context) {
	if s.size != s.sizes[0] {
		return
	}
	s.timeTree(ctx, "small", s.clients, func() (string, error) { return goSource(ctx, "net/http") })
	s.timeTree(ctx, "large", []int{1}, func() (string, error) {
		if s.tree != "" {
			return s.tree, nil
		}
		return goSource(ctx, ".")
	})
	s.timeTail(ctx, "4KiB", 4<<10, s.clients)
	s.timeTail(ctx, "2GiB", 2<<30, []int{1})
	s.timeEdit(ctx, "4KiB", 4<<10, s.clients)
	s.timeEdit(ctx, "8MiB", 8<<20-64<<10, []int{1})
}

func goSource(ctx context.Context, dir string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	return filepath.Join(strings.TrimSpace(string(root)), "src", dir), err
}

func (s *suite) timeTree(ctx context.Context, size string, clients []int, source func() (string, error)) {
	tree := s.newFixture(ctx, size, func(path string) error {
		from, err := source()
		if err == nil {
			err = linkTree(from, path)
		}
		return errors.Join(err, os.WriteFile(filepath.Join(path, plantedName), []byte(plantedText), 0o644))
	})
	defer tree.remove()
	for _, q := range treeQueries {
		command := slices.Concat(ripgrep, q.flags, []string{tree.path})
		theirs := sync.OnceValues(func() ([]string, error) {
			output, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
			return places(strings.ReplaceAll(string(output), tree.path, size)), err
		})
		work := checked(q.tool, fmt.Sprintf(`{"path":%q,%s}`, size, q.arguments), func(r result) bool {
			want, err := theirs()
			return strings.Contains(r.text, plantedName) && (errors.Is(err, exec.ErrNotFound) || slices.Equal(places(r.text), want))
		})
		tree.compare(ctx, fmt.Sprintf("files/%s-%s", q.name, size), clients, work, "ripgrep", command...)
	}
}

var place = regexp.MustCompile(`(?m)^[^\[:\n]+(:\d+|$)`)

// places returns the paths that a text lists, each with its line number if it has one, in order.
func places(text string) []string { return slices.Sorted(slices.Values(place.FindAllString(text, -1))) }

func (s *suite) timeTail(ctx context.Context, size string, length int, clients []int) {
	log := s.newFixture(ctx, "tail.log", func(path string) error { return writeLog(path, length, "the end") })
	defer log.remove()
	work := toolCall{"read", `{"path":"tail.log","offset":-20}`, fmt.Sprintf("\n%d\tthe end", length/logLineBytes+1)}
	log.compare(ctx, "files/tail-"+size, clients, work.run, "wc -l and tail", "sh", "-c", `wc -l "$0" && exec tail -n 20 "$0"`, log.path)
}

// timeEdit adds a byte to a file's last line each time.
func (s *suite) timeEdit(ctx context.Context, size string, length int, clients []int) {
	log := s.newFixture(ctx, "edit.log", func(path string) error { return writeLog(path, length, "the end") })
	defer log.remove()
	work := toolCall{"edit", `{"path":"edit.log","old":"the end","new":"the end."}`, fmt.Sprintf("\n%d\tthe end.", length/logLineBytes+1)}
	log.compare(ctx, "files/edit-"+size, clients, work.run, "sed -i", "sed", "-i", "-e", "s/the end/the end./", log.path)
}

// writeLog writes length bytes of lines, and a last one. It syncs them, so that no row shares the disk with that.
func writeLog(path string, length int, last string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := logOf(min(length, 8<<20) / logLineBytes)
	for left := length; left > 0 && err == nil; left -= len(lines) {
		_, err = file.Write(lines[:min(left, len(lines))])
	}
	_, lastErr := fmt.Fprintln(file, last)
	return errors.Join(err, lastErr, file.Sync())
}

// fixture is a file or a tree in the first build's workspace, where the commands use it too. Other builds get links to it.
type fixture struct {
	*suite
	name, path string
	// create does nothing until a row needs the fixture.
	create func() error
}

func (d *deployment) workspace(name string) string {
	return d.path(commandRunnerName, "workspaces", "work", name)
}

func (s *suite) newFixture(ctx context.Context, name string, create func(path string) error) fixture {
	path := s.ordinary[0].workspace(name)
	return fixture{s, name, path, sync.OnceValue(func() error {
		for i, d := range s.ordinary {
			// A runner makes its workspace at the first call.
			list, err := d.mcp(ctx).do(toolCall{tool: "list", arguments: "{}"}.run).connect(ctx)
			if err == nil {
				_, err = list(ctx)
			}
			if err == nil && i == 0 {
				err = create(path)
			} else if err == nil {
				err = linkTree(path, d.workspace(name))
			}
			if err != nil {
				return fmt.Errorf("make %s: %w", name, err)
			}
		}
		return nil
	})}
}

func (f fixture) remove() {
	for _, d := range f.ordinary {
		_ = os.RemoveAll(d.workspace(f.name))
	}
}

// compare times work in each build, and a command if it is installed.
func (f fixture) compare(ctx context.Context, name string, clients []int, work task, rival string, command ...string) {
	if !f.wants(ctx, name) {
		return
	}
	if err := f.create(); err != nil {
		f.report.print(f.size, name, 0, []row{{err: err}})
		return
	}
	contenders := each(f.ordinary, func(d *deployment) contender {
		c := d.mcp(ctx).do(work)
		c.pid = d.runners[commandRunnerName].Pid
		return c
	})
	if _, err := exec.LookPath(command[0]); err == nil {
		c := f.directly(rival, command...)
		c.hideMemory = true
		contenders = append(contenders, c)
	}
	for _, n := range clients {
		f.suite.compare(ctx, name, n, contenders)
	}
}

// linkTree copies a file or a tree, with hard links where the file system allows them.
func linkTree(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case !entry.Type().IsRegular() || os.Link(path, target) == nil:
			return nil
		}
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(target, data, 0o644))
	})
}
