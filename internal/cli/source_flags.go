package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/provider"
)

// addFlags adds every flag that chooses a view: files, cluster, policy and model.
func (s *source) addFlags(cmd *cobra.Command) {
	s.addFileFlag(cmd, filesForCluster)
	s.addClusterFlags(cmd)
	s.addPolicyFlags(cmd)
	s.addViewFlags(cmd)
}

const filesForCluster = "read this file or folder instead of the cluster"

func (s *source) addFileFlag(cmd *cobra.Command, purpose string) {
	cmd.Flags().StringArrayVarP(&s.paths, "filename", "f", nil, purpose+"; repeatable, and - is the standard input")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json")
	if !s.runsTools {
		s.addFetchFlag(cmd)
	}
}

// filesNeedTheirFlag is cobra.NoArgs for a command that reads files, which most linters take as arguments.
func filesNeedTheirFlag(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("give files with -f: %s -f %s", cmd.CommandPath(), printable(strings.Join(args, " -f ")))
	}
	return nil
}

func (s *source) addPolicyFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.policyName, "policy", "", "the ToolTierPolicy, if there are several")
	s.addNamespaceFlag(cmd)
	complete(cmd, "policy", func(cmd *cobra.Command) (names []string) {
		if resources, err := s.read(cmd); err == nil {
			for _, policy := range resources.Policies {
				names = append(names, policy.Name)
			}
		}
		return names
	})
}

func (s *source) addNamespaceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.namespace, "namespace", "n", "", "the namespace")
}

// addClusterFlags adds kubectl's flags for choosing a cluster.
func (c *cluster) addClusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file")
	cmd.Flags().StringVar(&c.kubeContext, "context", "", "the kubeconfig's context")
	complete(cmd, "context", func(*cobra.Command) []string {
		config, err := c.loadingRules().Load()
		if err != nil {
			return nil
		}
		return slices.Sorted(maps.Keys(config.Contexts))
	})
}

func (s *source) addViewFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.request.Model, "model", "", "the model, as in a pod's toolcrib.dev/model annotation")
	flags.Func("context-window", "the model's window in `tokens`, in place of the policy's or the table's", func(text string) (err error) {
		if s.request.ContextWindow, err = strconv.Atoi(text); err != nil {
			return errors.New("write a whole number of tokens, such as 32768")
		}
		return nil
	})
	flags.StringVar((*string)(&s.request.Format), "format", "", "the shape of tools.json: openai, openai-responses, azure, anthropic, gemini, bedrock, ollama or mcp")
	complete(cmd, "format", func(*cobra.Command) (formats []string) {
		for _, format := range provider.Formats() {
			formats = append(formats, string(format))
		}
		return formats
	})
	complete(cmd, "model", func(*cobra.Command) (names []string) {
		for _, model := range provider.Models() {
			names = append(names, model.ID)
		}
		return names
	})
}

// complete has the shell offer choices for a flag.
func complete(cmd *cobra.Command, flag string, choices func(*cobra.Command) []string) {
	// This fails only for a flag that does not exist or is completed already.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return choices(cmd), cobra.ShellCompDirectiveNoFileComp
	})
}

// completeTool has the shell offer the tools' names as a command's first argument.
func (s *source) completeTool(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if resources, err := s.read(cmd); err == nil {
		for _, tool := range resources.Tools {
			names = append(names, tool.ToolName())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
