package users

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// BenchmarkUser alternates a call for nobody with the same call for a user, and compares their medians.
func BenchmarkUser(b *testing.B) {
	for name, arguments := range map[string]string{"read": `{"path": "note"}`, "shell": `{"command": "true"}`} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b)
			front := c.start(snapshot.RunnerConfig{}, shell, tool("read", v1alpha1.Run{Builtin: "Read"})).serve(sidecar).with(gateway.SessionHeader, "chat")
			// Keycloak's access tokens are about this long.
			token := c.provider.TokenWith(map[string]any{"padding": strings.Repeat("x", 500)})
			clients, took := []client{front, front.as(token)}, [2][]time.Duration{}
			front.call("shell", `{"command": "echo hello >note"}`)
			for b.Loop() {
				for i, client := range clients {
					started := time.Now()
					if reply := client.call(name, arguments); reply.IsError {
						b.Fatal(reply.Text)
					}
					took[i] = append(took[i], time.Since(started))
				}
			}
			median := func(all []time.Duration) float64 {
				return float64(slices.Sorted(slices.Values(all))[len(all)/2]) / 1000
			}
			b.ReportMetric(median(took[0]), "µs/call")
			b.ReportMetric(100*(median(took[1])/median(took[0])-1), "%-added")
			b.ReportMetric(float64(len(token)), "token-bytes")
		})
	}
}

// startProgram runs the shared gateway that GATEWAY names, as its own process.
func (c *cluster) startProgram(env ...string) (client, *testkit.Program) {
	if os.Getenv("GATEWAY") == "" {
		c.Skip("run make bench-users")
	}
	dir := c.TempDir()
	address, err := testkit.FreeAddress()
	c.check(err, c.View.Write(dir))
	front := client{cluster: c, url: "http://" + address.String(), shared: true}
	command := exec.Command(os.Getenv("GATEWAY"), "serve", "--shared", "--snapshot", dir, "--identity-token", c.TokenFile, "--listen", address.String())
	command.Env = env
	program, err := testkit.Start(c.Context(), "gateway", command, c.TempDir(), testkit.Listening(address.String()))
	c.check(err)
	c.Cleanup(func() { c.check(program.Stop()) })
	c.check(exec.Command(os.Getenv("GATEWAY"), "wait", "--listen", address.String(), "--timeout", "1m").Run())
	return front, program
}

// usage returns a process's resident MiB, and the CPU time that it has used.
func (c *cluster) usage(p *testkit.Program) (resident float64, cpu time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
	c.check(err)
	field := func(number int) int {
		value, err := strconv.Atoi(strings.Fields(string(stat))[number-1])
		c.check(err)
		return value
	}
	return float64(field(24)*os.Getpagesize()) / (1 << 20), time.Duration(field(14)+field(15)) * 10 * time.Millisecond
}

// BenchmarkCores selects among 2,000 tools for a long message, which is work for the gateway alone. The clients run on the same cores.
func BenchmarkCores(b *testing.B) {
	tools := make([]v1alpha1.Tool, 2000)
	for i := range tools {
		tools[i] = tool(fmt.Sprint("tool_", i), v1alpha1.Run{Command: []string{"true"}})
		tools[i].Spec.Description = fmt.Sprintf("List, create or update the issues of project %d.", i)
	}
	query := `{"query": "` + strings.Repeat("Please list the open issues of our project, then create or update whichever are missing. ", 80) + `"}`
	for name, env := range map[string]string{"one": "GOMAXPROCS=1", "all": "GOMAXPROCS="} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b)
			front, program := c.start(snapshot.RunnerConfig{}, tools...).startProgram(env)
			front = front.as(c.provider.Token("ada"))
			_, before := c.usage(program)
			b.SetParallelism(8)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if status, _, reply := front.send(http.MethodPost, "/v1/select", query); status != http.StatusOK {
						b.Error(reply)
						return
					}
				}
			})
			_, after := c.usage(program)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
			b.ReportMetric(float64(after-before)/float64(b.Elapsed()), "cores")
		})
	}
}

// BenchmarkClients connects 10,000 users, each with an MCP stream, and waits after they leave for Go to collect and return their memory.
func BenchmarkClients(b *testing.B) {
	c := newCluster(b)
	front, program := c.start(snapshot.RunnerConfig{}, shell).startProgram("GOMEMLIMIT=1GiB")
	report := func(unit string) {
		resident, _ := c.usage(program)
		b.ReportMetric(resident, unit)
	}
	for b.Loop() {
		report("MiB-before")
		connections := make([]net.Conn, 10_000)
		for i := range connections {
			connection, err := net.Dial("tcp", strings.TrimPrefix(front.url, "http://"))
			c.check(err)
			token := c.provider.TokenWith(map[string]any{"sub": strconv.Itoa(i), "padding": strings.Repeat("x", 500)})
			fmt.Fprintf(connection, "GET /mcp HTTP/1.1\r\nHost: tools\r\nAccept: text/event-stream\r\nMcp-Session-Id: %d\r\nAuthorization: Bearer %s\r\n\r\n", i, token)
			if status, _ := bufio.NewReaderSize(connection, 512).ReadString('\n'); !strings.Contains(status, " 200 ") {
				b.Fatalf("client %d got %q", i, status)
			}
			connections[i] = connection
		}
		// Each stream gets a second goroutine with its first keep-alive.
		time.Sleep(20 * time.Second)
		report("MiB-connected")
		for _, connection := range connections {
			c.check(connection.Close())
		}
		time.Sleep(5 * time.Minute)
		report("MiB-5-minutes-later")
	}
}
