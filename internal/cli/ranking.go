package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// ranking does for one command what the operator does for a pod: it provides
// the tools' vectors and the services' keys. Its flags can stand in for a policy's discovery.
type ranking struct {
	keys, vectorsFile string
	keywordsOnly      bool

	embeddings v1alpha1.Embeddings
	decision   v1alpha1.DecisionModel
	logits     bool
	threshold  int32
	timeout    time.Duration

	// vectors are those of the last catalogue, so that a reload embeds only what changed.
	vectors map[string][]byte
}

func (r *ranking) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.keys, "keys", "", "a folder with the services' bearer keys, in files named embeddings and decision-model")
	flags.StringVar(&r.vectorsFile, "vectors", "", "keep the tools' embeddings in this file from run to run")
	flags.BoolVar(&r.keywordsOnly, "keywords-only", false, "call none of the policy's ranking services")
	flags.StringVar(&r.embeddings.URL, "embeddings-url", "", "an embedding endpoint to use in place of the policy's")
	flags.StringVar(&r.embeddings.Model, "embeddings-model", "", "the model at --embeddings-url")
	flags.StringVar(&r.embeddings.API, "embeddings-api", "OpenAI", "the wire form of --embeddings-url: OpenAI or Ollama")
	flags.StringVar(&r.decision.URL, "decision-url", "", "a decision model's endpoint to use in place of the policy's")
	flags.StringVar(&r.decision.Model, "decision-model", "", "the model at --decision-url")
	flags.StringVar(&r.decision.API, "decision-api", "Rerank", "the wire form of --decision-url: Rerank, TEI or JEV")
	flags.BoolVar(&r.logits, "decision-logits", false, "--decision-url returns logits, not probabilities")
	flags.Int32Var(&r.threshold, "decision-threshold", 0, "the lowest probability that is kept, in percent; the default is a policy's")
	flags.DurationVar(&r.timeout, "service-timeout", 0, "how long a service may take over one query, in place of the policy's timeouts")
	_ = cmd.MarkFlagDirname("keys")
	cmd.MarkFlagsMutuallyExclusive("keywords-only", "embeddings-url")
	cmd.MarkFlagsMutuallyExclusive("keywords-only", "decision-url")
}

// prepare applies the flags to a snapshot, and embeds its tools. A service's
// failure is a warning, unless the policy's onError is Fail.
func (r *ranking) prepare(cmd *cobra.Command, snap *snapshot.Snapshot) error {
	if err := r.check(cmd); err != nil {
		return err
	}
	discovery := &snap.Catalogue.Settings.Discovery
	r.override(cmd, discovery)
	if discovery.DecisionModel != nil {
		if _, err := r.configure(&discovery.DecisionModel.Service, snapshot.DecisionModelKeyFile); err != nil {
			return err
		}
	}
	if discovery.Embeddings == nil {
		return nil
	}
	if discovery.Embeddings.URL == "" {
		const problem = "the policy's embeddings use the cluster's server: give --embeddings-url or --keywords-only"
		if discovery.FailOnError {
			return errors.New(problem)
		}
		warn(cmd.ErrOrStderr(), problem)
		discovery.Embeddings = nil
		return nil
	}
	key, err := r.configure(&discovery.Embeddings.Service, snapshot.EmbeddingsKeyFile)
	if err != nil {
		return err
	}
	if err := r.loadVectors(); err != nil {
		return err
	}
	// After an interrupt, what has been embedded is still saved.
	ctx, release := interruptible(cmd.Context())
	defer release()
	var failure error
	stop := showProgress(cmd.ErrOrStderr(), timed("Embedding "+counted(len(snap.Catalogue.Tools), "tool")))
	r.vectors, failure = selector.EmbedCatalogue(ctx, *discovery.Embeddings, key, snap.Catalogue.Tools, r.vectors)
	stop()
	snap.Catalogue.Vectors = r.vectors
	if failure != nil && !discovery.FailOnError && ctx.Err() == nil {
		warn(cmd.ErrOrStderr(), failure.Error())
		failure = nil
	}
	return errors.Join(failure, r.saveVectors())
}

// newSelector returns a selector that ranks as the snapshot and the flags say.
func (r *ranking) newSelector(cmd *cobra.Command, snap *snapshot.Snapshot) (*selector.Selector, error) {
	if err := r.prepare(cmd, snap); err != nil {
		return nil, err
	}
	return selector.New(snap, selector.Options{KeyDir: r.keys})
}

func (r *ranking) check(cmd *cobra.Command) error {
	for _, flag := range []string{"embeddings-model", "embeddings-api", "decision-model", "decision-api", "decision-logits", "decision-threshold"} {
		if service, _, _ := strings.Cut(flag, "-"); cmd.Flags().Changed(flag) && !cmd.Flags().Changed(service+"-url") {
			return fmt.Errorf("--%s needs --%s-url", flag, service)
		}
	}
	switch {
	case !slices.Contains([]string{"OpenAI", "Ollama"}, r.embeddings.API):
		return fmt.Errorf("--embeddings-api is %q: write OpenAI or Ollama", r.embeddings.API)
	case !slices.Contains([]string{"Rerank", "TEI", "JEV"}, r.decision.API):
		return fmt.Errorf("--decision-api is %q: write Rerank, TEI or JEV", r.decision.API)
	case r.threshold < 0 || r.threshold > 100:
		return fmt.Errorf("--decision-threshold is %d: write a percentage from 0 to 100", r.threshold)
	case r.timeout < 0:
		return fmt.Errorf("--service-timeout is %s: write a positive duration", r.timeout)
	}
	return errors.Join(checkServiceURL("--embeddings-url", r.embeddings.URL), checkServiceURL("--decision-url", r.decision.URL))
}

func checkServiceURL(flag, value string) error {
	if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s is %q: write a whole http or https URL", flag, value)
	}
	return nil
}

func (r *ranking) override(cmd *cobra.Command, discovery *snapshot.Discovery) {
	decision := r.decision
	if cmd.Flags().Changed("decision-threshold") {
		decision.ThresholdPercent = &r.threshold
	}
	if r.logits {
		decision.Scores = "Logits"
	}
	var policy v1alpha1.ToolTierPolicy
	policy.Spec.Discovery = &v1alpha1.Discovery{Embeddings: &r.embeddings, DecisionModel: &decision}
	given := compile.Settings(&policy, nil, snapshot.Operator{}).Discovery
	if r.keywordsOnly {
		discovery.Embeddings, discovery.DecisionModel = nil, nil
	}
	if r.embeddings.URL != "" {
		discovery.Embeddings = given.Embeddings
	}
	if r.decision.URL != "" {
		discovery.DecisionModel = given.DecisionModel
	}
}

// configure gives a service the timeout of the flags, and its key if --keys has one.
func (r *ranking) configure(service *snapshot.Service, file string) (key string, err error) {
	service.Timeout = cmp.Or(r.timeout, service.Timeout)
	if key, err = r.readKey(file); key != "" {
		service.KeyFile = file
	} else if err == nil && service.KeyFile != "" {
		err = fmt.Errorf("the policy's %s service needs a key: put it in a file named %[1]s and give that folder to --keys, or use --keywords-only", file)
	}
	return key, err
}

// readKey returns "" if there is no such key.
func (r *ranking) readKey(file string) (string, error) {
	if r.keys == "" {
		return "", nil
	}
	if _, err := os.Stat(r.keys); err != nil {
		return "", fmt.Errorf("--keys: %w", err)
	}
	key, err := os.ReadFile(filepath.Join(r.keys, file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(key), err
}

func (r *ranking) loadVectors() error {
	if r.vectorsFile == "" || r.vectors != nil {
		return nil
	}
	data, err := os.ReadFile(r.vectorsFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	// The file will be overwritten, so one that --vectors did not write is refused.
	var file vectorsFile
	if json.Unmarshal(data, &file) != nil || file.Vectors == nil {
		return fmt.Errorf("%s was not written by --vectors: name a new file", r.vectorsFile)
	}
	r.vectors = file.Vectors
	return nil
}

type vectorsFile struct {
	Vectors map[string][]byte `json:"toolcribVectors"`
}

func (r *ranking) saveVectors() error {
	if r.vectorsFile == "" || len(r.vectors) == 0 {
		return nil
	}
	data, err := json.Marshal(vectorsFile{r.vectors})
	if err != nil {
		return err
	}
	return snapshot.Files{filepath.Base(r.vectorsFile): data}.Write(filepath.Dir(r.vectorsFile))
}
