package config

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Record returns the settings in effect, defaults and overrides included, as YAML without passwords.
// A stage's are those of its whole campaign.
func (c *Config) Record() string {
	c = c.Top()
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range settings() {
		n := c.nodes[s.key]
		switch {
		case s.key == "name":
			n = &node{text: c.Name, quoted: true}
		case s.key == "store":
			n = &node{text: RedactStore(c.Store), quoted: true}
		case n == nil && s.byDefault == "":
			continue
		case n == nil:
			n = s.defaultNode()
		}
		root.Content = append(root.Content, textNode(s.key), n.redacted().yaml(0))
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return "# the config could not be written: " + err.Error() + "\n"
	}
	return out.String()
}

// redacted returns a copy of n without passwords.
func (n *node) redacted() *node {
	out := *n
	out.text = hidePasswords(strings.ToValidUTF8(n.text, "\ufffd"))
	out.items = make([]*node, len(n.items))
	for i, item := range n.items {
		label := "" // the key of a map's entry, or the option before an argument
		if n.kind == mapNode {
			label = n.keys[i]
		} else if i > 0 && strings.HasPrefix(n.items[i-1].text, "--") {
			label = n.items[i-1].text
		}
		if label != "" && patterns().name.MatchString(label) {
			item = &node{text: hidden}
		}
		out.items[i] = item.redacted()
	}
	return &out
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(text, "\ufffd")}
}

func (n *node) yaml(depth int) *yaml.Node {
	y := &yaml.Node{Kind: yaml.SequenceNode}
	switch {
	case n.isNull():
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case n.kind == scalarNode && n.quoted:
		return textNode(n.text)
	case n.kind == scalarNode:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.text}
	case n.kind == mapNode:
		y.Kind = yaml.MappingNode
	}
	if depth > 0 {
		y.Style = yaml.FlowStyle
	}
	for i, item := range n.items {
		if n.kind == mapNode {
			y.Content = append(y.Content, textNode(n.keys[i]))
		}
		y.Content = append(y.Content, item.yaml(depth+1))
	}
	return y
}
