package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// ErrUnknown means that a pod has had no call of the session since it started.
var ErrUnknown = errors.New("the pod does not know the session")

// podClient keeps no connections, since it asks each of many pods at most once a minute.
var podClient = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// FetchState asks the pod at an address about a session.
func FetchState(ctx context.Context, address, key string) (state State, err error) {
	body, err := askPod(ctx, http.MethodGet, address, key, "")
	if err == nil {
		err = json.Unmarshal(body, &state)
	}
	return state, err
}

// SendEnd gives a pod a signed ticket that says Ended, and returns once the pod has acted on it.
func SendEnd(ctx context.Context, address, key, ticket string) error {
	_, err := askPod(ctx, http.MethodPost, address, key, ticket)
	return err
}

func askPod(ctx context.Context, method, address, key, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+StatePath+key, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := podClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, 64<<10))
	case http.StatusNotFound:
		return nil, ErrUnknown
	}
	return nil, fmt.Errorf("the pod answered %s", response.Status)
}
