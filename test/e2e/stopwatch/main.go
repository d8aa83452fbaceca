// Command stopwatch runs in an agent pod for a benchmark. It calls a tool
// again and again, and prints each call's duration in nanoseconds.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	tool := flag.String("tool", "", "the tool to call, with no arguments")
	calls := flag.Int("calls", 1, "how many times")
	flag.Parse()
	url, body := os.Getenv("TOOLCRIB_URL")+"/v1/call", fmt.Sprintf(`{"name": %q}`, *tool)
	times := make([]time.Duration, *calls)
	for i := range times {
		start := time.Now()
		if err := post(url, body); err != nil {
			log.Fatal(err)
		}
		times[i] = time.Since(start)
	}
	if err := json.NewEncoder(os.Stdout).Encode(times); err != nil {
		log.Fatal(err)
	}
}

func post(url, body string) error {
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(reply), `"status":"ok"`) {
		return fmt.Errorf("the call failed: %s", reply)
	}
	return err
}
