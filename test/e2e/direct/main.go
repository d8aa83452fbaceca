// Command direct runs in an agent's pod for a test. It calls a session's pod with
// no gateway in between, as one who has learned its address, and prints the HTTP status.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
)

func main() {
	address := flag.String("address", "", "the pod's host and port")
	key := flag.String("session", "", "the name of the ToolSession")
	token := flag.String("token", "", "the caller's token")
	tool := flag.String("tool", "", "the tool to call")
	scheme := flag.String("scheme", "https", "https or http")
	flag.Parse()

	state, err := session.FetchState(context.Background(), *address, *key)
	if err != nil {
		log.Fatal(err)
	}
	body := append(call.EncodeInvocation(&call.Invocation{Tool: *tool}), `{"command": "true"}`...)
	request, err := http.NewRequest(http.MethodPost, *scheme+"://"+*address+call.Path, bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+*token)
	request.Header.Set(session.TicketHeader, state.Ticket)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.StatusCode)
}
