package webhook

import (
	"bytes"
	"maps"
	"testing"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
)

func TestTheCertificateIsRenewedBeforeItEnds(t *testing.T) {
	const name = "toolcrib.system.svc"
	issued := time.Now()
	first, err := renew(nil, name, issued)
	must(t, err)
	without := func(key string) map[string][]byte {
		data := maps.Clone(first)
		data[key] = []byte("spoilt")
		return data
	}
	for label, c := range map[string]struct {
		data           map[string][]byte
		name           string
		days           time.Duration
		renewed, newCA bool
	}{
		"fresh":               {first, name, 0, false, false},
		"91 days left":        {first, name, 274, false, false},
		"89 days left":        {first, name, 276, true, false},
		"expired":             {first, name, 400, true, false},
		"authority near ends": {first, name, 3600, true, true},
		"another service":     {first, "other.system.svc", 0, true, false},
		"spoilt key":          {without("tls.key"), name, 0, true, false},
		"spoilt authority":    {without(caKey), name, 0, true, true},
	} {
		now := issued.Add(c.days * day)
		next, err := renew(c.data, c.name, now)
		must(t, err)
		expect(t, label+": renewed", next != nil, c.renewed)
		if next != nil {
			expect(t, label+": new authority", !bytes.Equal(next[caCert], first[caCert]), c.newCA)
			_, err := rotator.ValidCert(next[caCert], next["tls.crt"], next["tls.key"], c.name, nil, now.Add(renewBefore+day))
			must(t, err)
		}
	}
}
