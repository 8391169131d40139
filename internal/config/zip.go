package config

import "slices"

// A Zip names parameters that vary together.
type Zip struct {
	Place string
	Names []string
}

// readZip takes a list of groups, or the names of a single one.
func readZip(c *Config, key string, n *node) error {
	const usage = "%s must be lists of two or more parameters that vary together, such as [[mesh, dt]]"
	if n.kind != listNode {
		return n.errorf(usage, key)
	}
	groups := n.items
	if len(groups) > 0 && groups[0].kind == scalarNode {
		groups = []*node{n}
	}
	var seen []string
	for _, group := range groups {
		if group.kind != listNode || len(group.items) < 2 {
			return group.errorf(usage, key)
		}
		zip := Zip{Place: group.where()}
		for _, item := range group.items {
			name, err := item.word("a name in " + key)
			if err != nil {
				return err
			}
			if slices.Contains(seen, name) {
				return item.errorf("%s has %v twice; put all that vary together in one list", key, item)
			}
			seen = append(seen, name)
			zip.Names = append(zip.Names, name)
		}
		c.Zips = append(c.Zips, zip)
	}
	return nil
}

func zipSchema() object {
	group := object{"type": "array", "items": textSchema(), "minItems": 2}
	return object{"type": "array", "anyOf": []object{group, {"items": group}}}
}
