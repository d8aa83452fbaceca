// Package admin is what a person does in a namespace, with their own rights: decide
// approvals, end sessions, follow and cancel calls, and accept a source's changes.
// The commands and the live page share it.
package admin

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrNotInstalled means that the cluster lacks the CRDs.
var ErrNotInstalled = errors.New("the cluster does not have Toolcrib's resources: install or upgrade it")

// Namespace is one namespace of a cluster.
type Namespace struct {
	Name   string
	Client client.Client
	// Config is the one that Client was made of.
	Config *rest.Config
}

// List reads the namespace's objects of one kind.
func (n *Namespace) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := n.Client.List(ctx, list, append(options, client.InNamespace(n.Name))...)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return ErrNotInstalled
	}
	return err
}

// get reads an object. Given a UID, it fails if the name has since gone to another object.
func (n *Namespace) get(ctx context.Context, name string, uid types.UID, object client.Object) error {
	err := n.Client.Get(ctx, client.ObjectKey{Namespace: n.Name, Name: name}, object)
	switch {
	case meta.IsNoMatchError(err):
		return ErrNotInstalled
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w in namespace %q", err, n.Name)
	case err == nil && uid != "" && object.GetUID() != uid:
		return fmt.Errorf("%s has been replaced since it was shown: look at it again", name)
	}
	return err
}
