package signer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// fetchIssuerKeys asks the issuer itself, as OpenID Connect's discovery describes. On EKS it
// publishes keys that the API server does not. The requests carry no credentials.
func fetchIssuerKeys(ctx context.Context, client *http.Client, issuer string) ([]json.RawMessage, error) {
	if strings.HasPrefix(issuer, "https://kubernetes.default") {
		return nil, nil // That is the API server.
	}
	var document discoveryDocument
	if err := fetchJSON(ctx, client, strings.TrimSuffix(issuer, "/")+discoveryPath, &document); err != nil {
		return nil, err
	}
	if document.Issuer != issuer {
		return nil, fmt.Errorf("%s answers for another issuer, %.200q", issuer, document.Issuer)
	}
	var set keySet
	err := fetchJSON(ctx, client, document.KeysURL, &set)
	return set.Keys, err
}

func fetchJSON(ctx context.Context, client *http.Client, url string, document any) error {
	if !strings.HasPrefix(url, "https://") {
		return fmt.Errorf("%.200q is not an https URL", url)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 256<<10)).Decode(document)
}
