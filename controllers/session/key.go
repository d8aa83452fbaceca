package session

import (
	"context"
	"crypto/ed25519"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/internal/session"
)

// A server-side apply, unlike a plain creation, can be limited to a name.
// +kubebuilder:rbac:roleName=home,groups="",resources=secrets,resourceNames=FULLNAME-sessions,verbs=get;create;patch

const seedKey = "seed"

// LoadKey returns the key that all replicas sign tickets with, from a Secret beside the operator's Service.
func LoadKey(ctx context.Context, live client.Reader, writer client.Writer, service client.ObjectKey) (ed25519.PrivateKey, error) {
	name := client.ObjectKey{Namespace: service.Namespace, Name: service.Name + "-sessions"}
	var secret corev1.Secret
	err := live.Get(ctx, name, &secret)
	if apierrors.IsNotFound(err) {
		// The Secret cannot be changed, so of two replicas that start together, the first one's key stays.
		fresh := corev1apply.Secret(name.Name, name.Namespace).WithImmutable(true).WithData(map[string][]byte{seedKey: session.NewSeed()})
		if err = writer.Apply(ctx, fresh, client.ForceOwnership); err == nil || apierrors.IsInvalid(err) || apierrors.IsAlreadyExists(err) {
			err = live.Get(ctx, name, &secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("keep the key for sessions in the Secret %s: %w", name, err)
	}
	key, err := session.KeyFromSeed(secret.Data[seedKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w: delete it, and restart the operator", name, err)
	}
	return key, nil
}
