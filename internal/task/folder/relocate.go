package folder

import (
	"bytes"

	"github.com/farmrun/farmrun/internal/value"
)

// Relocate returns a result in which each mention of an attempt's folder is of its lasting place.
func Relocate(result value.Value, unpublished, place string) value.Value {
	if unpublished == "" || !bytes.Contains(result, []byte(unpublished)) {
		return result
	}
	var out []byte
	switch result.Kind() {
	case value.KindText:
		return value.AppendTextBytes(nil, bytes.ReplaceAll(result.Data(), []byte(unpublished), []byte(place)))
	case value.KindList:
		out = value.AppendList(nil, result.Len())
		for _, item := range result.Items() {
			out = append(out, Relocate(item, unpublished, place)...)
		}
	case value.KindMap:
		out = value.AppendMap(nil, result.Len())
		for key, item := range result.Entries() {
			out = append(value.AppendTextBytes(out, key), Relocate(item, unpublished, place)...)
		}
	default:
		return result
	}
	return out
}
