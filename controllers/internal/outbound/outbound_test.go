package outbound

import "testing"

func TestAllowedHosts(t *testing.T) {
	hosts := Hosts{"api.example.com", "tei.ml.svc:8080", "*.models.example", "secure.example:443", "[::1]:9", ""}
	for address, want := range map[string]bool{
		"https://api.example.com/v1":            true,
		"http://API.Example.com:81":             true,
		"http://tei.ml.svc:8080/embed":          true,
		"https://eu.a.models.example":           true,
		"https://secure.example":                true,
		"http://[::1]:9":                        true,
		"http://secure.example":                 false,
		"http://tei.ml.svc:9090":                false,
		"https://models.example":                false,
		"https://othermodels.example":           false,
		"https://api.example.com.other.example": false,
		"https://other.example#api.example.com": false,
		"https://api.example.com@other.example": false,
		"http://:8080":                          false,
	} {
		if got := hosts.Check(address, "--hosts") == nil; got != want {
			t.Errorf("%s: allowed is %t", address, got)
		}
	}
}
