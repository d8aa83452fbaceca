package main

import (
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const chartIntroduction = "# Chart values\n\nEach value is shown with its default. The chart's schema refuses a misspelt one.\n\n"

func chartPage(valuesFile string) (string, error) {
	data, err := os.ReadFile(valuesFile)
	if err != nil {
		return "", err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString(chartIntroduction)
	err = writeValues(&page, 0, document.Content[0])
	return page.String(), err
}

func writeValues(page *strings.Builder, depth int, mapping *yaml.Node) error {
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		comment := strings.ReplaceAll("\n"+key.HeadComment, "\n#", " ")
		if value.Kind == yaml.MappingNode && value.Style != yaml.FlowStyle {
			writeItem(page, depth, key.Value, nil, comment)
			if err := writeValues(page, depth+1, value); err != nil {
				return err
			}
			continue
		}
		text, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		writeItem(page, depth, key.Value+": "+strings.TrimSpace(string(text)), nil, comment)
	}
	return nil
}
