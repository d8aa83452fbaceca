package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const mockFloor = "floor: the mock itself"

// echoCall returns small calls of a tool that the mock echoes. Each differs, so that no cache can answer.
func echoCall(tool string) func() toolCall {
	return func() toolCall {
		text := fmt.Sprint("hello", lastID.Add(1))
		return toolCall{tool, `{"text":"` + text + `"}`, echoPrefix + text}
	}
}

func largeArgumentCall(tool string) toolCall {
	return toolCall{tool, fmt.Sprintf(`{"text":%s}`, encode(largeArgument.text)), echoPrefix + wholeDocument}
}

// mcpGateway is a gateway and the one session that its clients share, since each can cost a rival much time and memory.
type mcpGateway struct {
	rival
	// listed is how many tools its list must have.
	listed  int
	headers func() (http.Header, error)
}

func newMCPGateway(ctx context.Context, r rival, listed int) mcpGateway {
	return mcpGateway{rival: r, listed: listed, headers: sync.OnceValues(func() (http.Header, error) {
		s := session{newClient(ctx, r.header()), r.URL}
		_, err := s.begin(ctx)
		return s.header, err
	})}
}

// contender has each client do work in the gateway's session.
func (g mcpGateway) contender(work func(context.Context, session) (sample, error)) contender {
	return contender{name: g.Name, pid: g.PID, connect: func(ctx context.Context) (attempt, error) {
		header, err := g.headers()
		s := session{newClient(ctx, header), g.URL}
		return func(ctx context.Context) (sample, error) { return work(ctx, s) }, err
	}}
}

// search first asks for a known tool, because any other query may rightly find nothing.
func (g mcpGateway) search(next func() string) contender {
	var probed atomic.Bool
	return g.contender(func(ctx context.Context, s session) (sample, error) {
		query, want := next(), ""
		if !probed.Swap(true) {
			query, want = echo.Description, echo.Name
		}
		timed, got, err := s.call(ctx, g.Search.search(query))
		timed.tools = countTools([]byte(got.text))
		return timed, cmp.Or(err, mustContain([]byte(got.text), want))
	})
}

func (g mcpGateway) do(work task) contender {
	return g.contender(func(ctx context.Context, s session) (sample, error) {
		return work(ctx, func(ctx context.Context, tool, arguments string) (sample, result, error) {
			return s.call(ctx, g.Call.call(tool, arguments))
		})
	})
}

func (g mcpGateway) call(next func() toolCall) contender { return g.do(eachOf(next)) }

func (g mcpGateway) list() contender {
	return g.contender(func(ctx context.Context, s session) (sample, error) { return s.list(ctx, g.listed) })
}

func (d *deployment) mcp(ctx context.Context) mcpGateway {
	ours := rival{Name: d.name, PID: d.gateway.Pid, URL: d.gateway.url + "/mcp", Search: discoverTools, Call: directCall, Lists: true}
	return newMCPGateway(ctx, ours, d.advertised)
}

// route times requests to one of the gateway's routes under /v1.
func (d *deployment) route(method, name string, next func() request) contender {
	return httpContender(d.name, d.gateway.Pid, method, d.gateway.url+"/v1/"+name, next)
}

func (s *suite) gateways(ctx context.Context) (gateways []mcpGateway) {
	for _, d := range s.deployments {
		gateways = append(gateways, d.mcp(ctx))
	}
	for _, r := range s.rivals {
		if r.URL != "" {
			gateways = append(gateways, newMCPGateway(ctx, r, s.size))
		}
	}
	return gateways
}

// timeGateways times what an agent does in a session, over MCP and over HTTP.
func (s *suite) timeGateways(ctx context.Context) {
	gateways := s.gateways(ctx)
	mock := newMCPGateway(ctx, rival{Name: mockFloor, URL: s.mock + "/mcp", Call: directCall}, s.size)
	var search, list []contender
	var callable []mcpGateway
	for _, g := range gateways {
		if g.Search.isSet() {
			search = append(search, g.search(unrepeated(s.queries)))
		}
		if g.Lists {
			list = append(list, g.list())
		}
		if g.Call.isSet() {
			callable = append(callable, g)
		}
	}
	search = append(search, httpContender("floor: an empty request", 0, http.MethodPost, s.mock+emptyPath, func() request { return request{} }))
	list, callable = append(list, mock.list()), append(callable, mock)

	// A gateway that has just become ready is still freeing the memory that it used to load.
	time.Sleep(time.Second)
	s.measureGateways(ctx, "memory/gateway-idle", s.deployments)
	for _, clients := range s.clients {
		s.compare(ctx, "mcp/search", clients, search)
		s.compare(ctx, "mcp/list", clients, list)
		s.timeRoutes(ctx, clients)
		s.timeCalls(ctx, "call", clients, callable, eachOf(echoCall(echo.Name)))
	}
	s.measureGateways(ctx, "memory/gateway-busy", s.deployments)

	var afterPause []contender
	for _, g := range callable {
		afterPause = append(afterPause, g.call(echoCall(echo.Name)).withSetup(pause))
	}
	s.compare(ctx, "mcp/call-after-pause", 1, afterPause)

	if s.size == s.sizes[0] {
		s.timeLargeCalls(ctx, callable)
	}
	for _, clients := range s.clients {
		s.timeViews(ctx, clients)
	}
}

// timeLargeCalls comes after the memory of small calls has been measured.
func (s *suite) timeLargeCalls(ctx context.Context, gateways []mcpGateway) {
	prose := shapes[0]
	for _, clients := range s.clients {
		s.timeCalls(ctx, "100KB-argument", clients, gateways, largeArgumentCall(writeDocument.Name).run)
		s.timeCalls(ctx, prose.name, clients, gateways, prose.passedWhole())
	}
	s.measureGateways(ctx, "memory/gateway-large", s.deployments)

	// Under the default limits Toolcrib cuts and keeps the result, and the others still pass it whole.
	cut := checked(readDocument.Name, prose.arguments(), func(got result) bool {
		return got.kept != "" && strings.HasPrefix(got.text, documentTitle) && len(got.text) < len(largeResult())/4
	})
	overMCP := each(s.ordinary, func(d *deployment) contender { return d.mcp(ctx).do(cut) })
	for _, g := range gateways[len(s.deployments):] {
		overMCP = append(overMCP, g.do(prose.passedWhole()))
	}
	for _, clients := range s.clients {
		s.compare(ctx, "mcp/"+prose.name+"-cut", clients, overMCP)
		s.compare(ctx, "http/"+prose.name+"-cut", clients, each(s.ordinary, func(d *deployment) contender { return d.overHTTP("", onlyJSON, cut) }))
	}
	s.measureGateways(ctx, "memory/gateway-cut", s.ordinary)

	for _, other := range shapes[1:] {
		for _, clients := range s.clients {
			s.timeCalls(ctx, other.name, clients, gateways, other.passedWhole())
		}
	}
}

// timeCalls times one kind of passed call: over MCP at each gateway, and over HTTP at Toolcrib's.
func (s *suite) timeCalls(ctx context.Context, name string, clients int, gateways []mcpGateway, work task) {
	var overMCP []contender
	for _, g := range gateways {
		overMCP = append(overMCP, g.do(work))
	}
	s.compare(ctx, "mcp/"+name, clients, overMCP)
	s.compare(ctx, "http/"+name, clients, s.eachBuild(func(d *deployment) contender { return d.overHTTP("", onlyJSON, work) }))
}

// timeRoutes times the routes under /v1 that call no tool.
func (s *suite) timeRoutes(ctx context.Context, clients int) {
	for _, route := range []struct{ name, want string }{{"discover", `"matches":`}, {"select", `"tools":`}} {
		s.compare(ctx, "http/"+route.name, clients, s.eachBuild(func(d *deployment) contender {
			query := unrepeated(s.queries)
			return d.route(http.MethodPost, route.name, func() request {
				return request{body: fmt.Sprintf(`{"query":%s,"limit":5}`, encode(query())), want: []string{route.want}}
			})
		}))
	}
	s.compare(ctx, "http/tools", clients, s.eachBuild(func(d *deployment) contender {
		return d.route(http.MethodGet, "tools", func() request { return request{want: []string{trueTool}} })
	}))
}

// pause spaces work out, as an agent that waits for its model does. It is long enough for processors to sleep.
func pause(context.Context) error {
	time.Sleep(120 * time.Millisecond)
	return nil
}

// measureGateways compares the others with Toolcrib's gateway and runner together, since a rival does in one process what takes it two.
func (s *suite) measureGateways(ctx context.Context, work string, deployments []*deployment) {
	var groups []processGroup
	for _, d := range deployments {
		groups = append(groups, processGroup{d.name + " and its runner", []int{d.gateway.Pid, d.runners[mcpRunnerName].Pid}})
	}
	for _, r := range s.rivals {
		if r.URL != "" && r.PID != 0 {
			groups = append(groups, processGroup{r.Name, []int{r.PID}})
		}
	}
	for _, d := range deployments {
		groups = append(groups, processGroup{d.name + "'s gateway alone", []int{d.gateway.Pid}})
	}
	s.compareMemory(ctx, work, groups)
}

// timeSessions times the handshake, on a connection that is already open.
func (s *suite) timeSessions(ctx context.Context) {
	var contenders []contender
	for _, g := range s.gateways(ctx) {
		contenders = append(contenders, contender{name: g.Name, pid: g.PID, connect: func(ctx context.Context) (attempt, error) {
			client := session{newClient(ctx, g.header()), g.URL}
			return func(ctx context.Context) (sample, error) {
				defer client.end(ctx)
				return client.begin(ctx)
			}, nil
		}})
	}
	for _, clients := range s.clients {
		s.compare(ctx, "mcp/session", clients, contenders)
	}
}
