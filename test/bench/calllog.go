package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// The log grows with the catalogue, in sessions of one length.
const callsPerTool, callsPerSession = 20, 10

const callLogLine = `{"time":%q,"event":"tool_call","policy":%q,"revision":1,"session":"session-%d",` +
	`"model":%q,"contextWindow":%d,"tool":%q,"status":"ok","durationMs":1.5}` + "\n"

// writeCallLog writes what gateways would log for a small and a large model that use a few tools often, and most seldom.
func writeCallLog(path string, tools []definition) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	log := bufio.NewWriter(file)
	popularity := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 2, uint64(len(tools)-1))
	for i := range callsPerTool * len(tools) {
		session := i / callsPerSession
		model, window := "qwen3.5:2b", 8192
		if session%2 == 1 {
			model, window = "claude-haiku-4-5", 200_000
		}
		fmt.Fprintf(log, callLogLine, time.Now().Format(time.RFC3339Nano), policyName, session, model, window, tools[popularity.Uint64()].Name)
	}
	return errors.Join(log.Flush(), file.Close())
}
