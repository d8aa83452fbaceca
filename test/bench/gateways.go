package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// toolCall is a call to time, and a text that its result must have.
type toolCall struct{ tool, arguments, want string }

// These return the calls that a gateway passes on to the mock. Each small one differs, so that no cache can answer.
func smallCall() toolCall {
	text := fmt.Sprint("hello", lastID.Add(1))
	return toolCall{echo.Name, `{"text":"` + text + `"}`, echoPrefix + text}
}

func largeResultCall() toolCall { return toolCall{readDocument.Name, `{}`, wholeDocument} }

// cutResultCall wants the note that only a result which was cut and kept has.
func cutResultCall() toolCall { return toolCall{readDocument.Name, `{}`, "read_result"} }

var largeArgumentCall = sync.OnceValue(func() toolCall {
	return toolCall{writeDocument.Name, fmt.Sprintf(`{"text":%s}`, encode(largeArgument.text)), echoPrefix + wholeDocument}
})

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
	var checked atomic.Bool
	return g.contender(func(ctx context.Context, s session) (sample, error) {
		if !checked.Swap(true) {
			return s.call(ctx, g.Search.search(echo.Description), echo.Name)
		}
		return s.call(ctx, g.Search.search(next()), "")
	})
}

func (g mcpGateway) call(next func() toolCall) contender {
	return g.contender(func(ctx context.Context, s session) (sample, error) {
		c := next()
		return s.call(ctx, g.Call.call(c.tool, c.arguments), c.want)
	})
}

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

func (d *deployment) httpCall(next func() toolCall) contender {
	return d.route(http.MethodPost, "call", func() request {
		c := next()
		return request{body: directCall.call(c.tool, c.arguments), want: []string{`"status":"ok"`, c.want}}
	})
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
	mock := newMCPGateway(ctx, rival{Name: "floor: the mock itself", URL: s.mock + "/mcp", Call: directCall}, s.size)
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
		s.timeCalls(ctx, "call", clients, callable, smallCall)
	}
	s.measureGateways(ctx, "memory/gateway-busy", s.deployments)

	var afterPause []contender
	for _, g := range callable {
		afterPause = append(afterPause, g.call(smallCall).withSetup(pause))
	}
	s.compare(ctx, "mcp/call-after-pause", 1, afterPause)

	// Large payloads come last, so that the memory above is that of small calls alone.
	for _, clients := range s.clients {
		s.timeCalls(ctx, "100KB-argument", clients, callable, largeArgumentCall)
		s.timeCalls(ctx, "1MB-result", clients, callable, largeResultCall)
	}
	s.measureGateways(ctx, "memory/gateway-large", s.deployments)
	for _, clients := range s.clients {
		s.timeCutResult(ctx, clients, callable[len(s.deployments):])
	}
	s.measureGateways(ctx, "memory/gateway-cut", s.ordinary)
}

// timeCutResult times the large result under the default limits, beside others that pass it whole.
func (s *suite) timeCutResult(ctx context.Context, clients int, others []mcpGateway) {
	var overMCP, overHTTP []contender
	for _, d := range s.ordinary {
		overMCP, overHTTP = append(overMCP, d.mcp(ctx).call(cutResultCall)), append(overHTTP, d.httpCall(cutResultCall))
	}
	for _, g := range others {
		overMCP = append(overMCP, g.call(largeResultCall))
	}
	s.compare(ctx, "mcp/1MB-result-cut", clients, overMCP)
	s.compare(ctx, "http/1MB-result-cut", clients, overHTTP)
}

// timeCalls times one kind of passed call: over MCP at each gateway, and over HTTP at Toolcrib's.
func (s *suite) timeCalls(ctx context.Context, name string, clients int, gateways []mcpGateway, next func() toolCall) {
	var overMCP []contender
	for _, g := range gateways {
		overMCP = append(overMCP, g.call(next))
	}
	s.compare(ctx, "mcp/"+name, clients, overMCP)
	s.compare(ctx, "http/"+name, clients, s.eachBuild(func(d *deployment) contender { return d.httpCall(next) }))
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
