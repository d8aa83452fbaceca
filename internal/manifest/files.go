// Package manifest reads Toolcrib's resources from YAML and JSON files as
// kubectl does, and finds the line on which each field is written.
package manifest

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
)

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// maxFileBytes is about ten times the YAML of 10,000 real tools.
const maxFileBytes = 128 << 20

// Files returns the files that paths name, each once. A folder stands for
// the YAML and JSON files in and below it, but not for hidden ones.
func Files(paths []string) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := expand(path)
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			absolute, err := filepath.Abs(file)
			if err != nil {
				return nil, err
			}
			if !seen[absolute] {
				files, seen[absolute] = append(files, file), true
			}
		}
	}
	return files, nil
}

func expand(path string) ([]string, error) {
	if path == Stdin {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

// Read returns Toolcrib's documents in the files that paths name, and a fault
// for each document that cannot be read. An error means that a file cannot be.
func Read(paths []string, stdin io.Reader) ([]*Document, []*Fault, error) {
	return new(Reader).Read(paths, stdin)
}

// Reader is for reading the same paths again. It remembers what the standard
// input and pipes gave, as they give it only once.
type Reader struct{ streams map[string][]byte }

// Read is like the function Read.
func (r *Reader) Read(paths []string, stdin io.Reader) ([]*Document, []*Fault, error) {
	files, err := Files(paths)
	if err != nil {
		return nil, nil, err
	}
	var chunks []*chunk
	var parser Parser
	for _, file := range files {
		data, err := r.readFile(file, stdin)
		if err != nil {
			return nil, nil, err
		}
		if file == Stdin {
			file = "<stdin>"
		}
		chunks = append(chunks, parser.split(file, data)...)
	}
	documents, faults := parseAll(chunks)
	return documents, faults, nil
}

func (r *Reader) readFile(path string, stdin io.Reader) ([]byte, error) {
	if data, known := r.streams[path]; known {
		return data, nil
	}
	data, err := ReadFile(path, stdin)
	if err == nil && isStream(path) {
		if r.streams == nil {
			r.streams = map[string][]byte{}
		}
		r.streams[path] = data
	}
	return data, err
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == Stdin || err == nil && !info.Mode().IsRegular()
}

// ReadFile returns the bytes of a file, or of content if path is Stdin.
func ReadFile(path string, content io.Reader) ([]byte, error) {
	var data bytes.Buffer
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content = file
		if info, err := file.Stat(); err == nil { // Growing by steps would hold a large file twice.
			data.Grow(int(min(info.Size(), maxFileBytes)) + bytes.MinRead)
		}
	}
	_, err := data.ReadFrom(io.LimitReader(content, maxFileBytes+1))
	if data.Len() > maxFileBytes {
		err = errors.New(path + " is over the limit of 128 MiB: split it")
	}
	return data.Bytes(), err
}
