// Command stopwatch runs in an agent pod for a benchmark. It calls a tool again and
// again in each session that it is given, all at once, and prints each call's duration in nanoseconds.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

func main() {
	tool := flag.String("tool", "", "the tool to call, with no arguments")
	calls := flag.Int("calls", 1, "how many times")
	flag.Parse()
	body, times := fmt.Sprintf(`{"name": %q}`, *tool), make([][]time.Duration, flag.NArg())
	var sessions sync.WaitGroup
	for i, session := range flag.Args() {
		sessions.Go(func() {
			for range *calls {
				start := time.Now()
				if err := post(os.Getenv("TOOLCRIB_URL")+"/v1/call?session="+session, body); err != nil {
					log.Fatal(err)
				}
				times[i] = append(times[i], time.Since(start))
			}
		})
	}
	sessions.Wait()
	if err := json.NewEncoder(os.Stdout).Encode(slices.Concat(times...)); err != nil {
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
