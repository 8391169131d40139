package event

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// maxWord bounds the work: nobody mistypes a longer name by hand.
const maxWord = 256

// Closest returns the choice that word is a near miss of. Letter case and the difference
// between "-", "_" and " " count for nothing; a swap of two neighbours is one slip. Of equally
// near choices the first wins. A word of one or two letters may differ in case only.
func Closest(word string, choices []string) (string, bool) {
	if len(word) > maxWord {
		return "", false
	}
	typed := fold(word)
	best, fewest := "", 4
	for _, choice := range choices {
		if choice == word {
			return choice, true
		}
		if len(choice) > maxWord {
			continue
		}
		meant := fold(choice)
		if d := edlib.OSADamerauLevenshteinDistance(typed, meant); d < fewest && d <= allowed(typed, meant) {
			best, fewest = choice, d
		}
	}
	return best, fewest < 4
}

// DidYouMean returns `; did you mean "x"?` to end a message with, or "" when no other choice is near.
func DidYouMean(word string, choices []string) string {
	if choice, ok := Closest(word, choices); ok && choice != word {
		return fmt.Sprintf("; did you mean %q?", choice)
	}
	return ""
}

func fold(s string) string {
	return strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(s))
}

// allowed returns how many slips still leave two words alike.
func allowed(a, b string) int {
	switch n := max(utf8.RuneCountInString(a), utf8.RuneCountInString(b)); {
	case n <= 2:
		return 0
	case n <= 5:
		return 1
	case n <= 10:
		return 2
	}
	return 3
}
