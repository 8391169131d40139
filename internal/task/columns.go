package task

import (
	"fmt"

	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

// AppendParamsJSON appends a list of parameters as the JSON object that a task gets. It leaves out
// an item with no column, which is a stage's input.
func AppendParamsJSON(dst []byte, columns []value.Column, params value.Value) []byte {
	dst = append(dst, '{')
	for i, item := range params.Items() {
		if i == len(columns) {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = item.AppendTaskJSON(append(value.QuoteJSON(dst, []byte(columns[i].Name)), ':'), columns[i].Type)
	}
	return append(dst, '}')
}

// AppendColumns appends a result as a map of columns: a map's own, with the last of a repeated key
// as in Python; none for null; else the column "result". out is "" unless the task has a folder.
func AppendColumns(dst []byte, result value.Value, out string) ([]byte, error) {
	entries := map[string]value.Value{}
	for key, item := range result.Entries() {
		entries[string(key)] = item
	}
	if kind := result.Kind(); kind != value.KindMap && kind != value.KindNull {
		entries["result"] = result
	}
	if out != "" {
		if entries[folder.Column] != nil {
			return dst, fmt.Errorf("the result has the key %q, which is the column of the task's folder; rename it", folder.Column)
		}
		entries[folder.Column] = value.AppendText(nil, out)
	}
	return value.AppendEntries(dst, entries), nil
}
