package selectortest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// topics are the dimensions of the Service's vectors. Words are similar only to others of the same topic.
var topics = [][]string{
	{"weather", "umbrella"}, {"email", "correspondence"}, {"commit", "changeset"}, {"file", "manuscript"},
}

// Request is what the Service was sent.
type Request struct {
	Authorization string   `json:"-"`
	Input         []string `json:"input"`
	Query         string   `json:"query"`
	Documents     []string `json:"documents"`
}

// Service is an embedding and rerank server on loopback, at any path.
type Service struct {
	URL string

	mu       sync.Mutex
	requests []Request
	fault    http.HandlerFunc
}

// NewService starts a Service that ends with the test.
func NewService(t testing.TB) *Service {
	s := &Service{}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Break has fault answer in the Service's place. nil restores it.
func (s *Service) Break(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Requests returns those that came since the last call.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{Authorization: r.Header.Get("Authorization")}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		fault(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(answer(request)) // The client may have gone.
}

type result struct {
	Index     int       `json:"index"`
	Embedding []float64 `json:"embedding,omitempty"`
	Score     float64   `json:"relevance_score"`
}

type reply struct {
	Data    []result       `json:"data,omitempty"`
	Results []result       `json:"results,omitempty"`
	Usage   map[string]int `json:"usage"`
}

// answer charges one token for each text, and finds a document relevant if it has the query's topics.
func answer(request Request) reply {
	r := reply{Usage: map[string]int{"prompt_tokens": len(request.Input) + len(request.Documents)}}
	for i, text := range request.Input {
		r.Data = append(r.Data, result{Index: i, Embedding: embed(text)})
	}
	for i, text := range request.Documents {
		score := 0.1
		if slices.Equal(embed(text), embed(request.Query)) {
			score = 0.9
		}
		r.Results = append(r.Results, result{Index: i, Score: score})
	}
	return r
}

// embed has one more dimension than there are topics, for texts about none.
func embed(text string) []float64 {
	vector := make([]float64, len(topics)+1)
	for i, words := range topics {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
			vector[i] = 1
		}
	}
	if !slices.Contains(vector, 1) {
		vector[len(topics)] = 1
	}
	return vector
}
