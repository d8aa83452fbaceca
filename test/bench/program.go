package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// program is a server that the benchmark started.
type program struct {
	process *os.Process
	url     string
	// exited ends when the process has.
	exited context.Context
}

func (p *program) pid() int { return p.process.Pid }

func (p *program) stop() {
	_ = p.process.Signal(syscall.SIGTERM)
	<-p.exited.Done()
}

// start runs a server on a free port of loopback, with its log in a file, and waits until readyPath answers.
func (d *deployment) start(ctx context.Context, name, readyPath string, commandLine func(address string) []string) (*program, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(d.dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := commandLine(address)
	command := exec.Command(args[0], args[1:]...)
	command.Stderr = log
	if err := command.Start(); err != nil {
		return nil, err
	}
	exited, announce := context.WithCancel(context.WithoutCancel(ctx))
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() { _ = command.Wait(); announce(); giveUp() }()

	p, c := &program{process: command.Process, url: "http://" + address, exited: exited}, newClient(ctx, nil)
	err = await(ctx, func() error {
		_, err := c.do(ctx, http.MethodGet, p.url+readyPath, nil)
		return err
	})
	if err != nil {
		p.stop()
		logged, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w: %s", name, err, logged)
	}
	return p, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// memoryOf returns the proportional set size of processes and their descendants.
// It is 0 where that is not open to us: off Linux, or for a runner, to anyone but root.
func memoryOf(pids ...int) (total int64) {
	for _, pid := range pids {
		rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, line, _ := strings.Cut(string(rollup), "\nPss:")
		var kibibytes int64
		if _, scanErr := fmt.Sscan(line, &kibibytes); errors.Join(err, scanErr) != nil {
			return 0
		}
		total += kibibytes << 10
		for _, child := range childrenOf(pid) {
			total += memoryOf(child)
		}
	}
	return total
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	return children
}
