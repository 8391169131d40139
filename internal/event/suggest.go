package event

import (
	"fmt"
	"strings"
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
		if d := distance(typed, meant); d < fewest && d <= allowed(typed, meant) {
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

func fold(s string) []rune {
	word := []rune(strings.ToLower(s))
	for i, r := range word {
		if r == '-' || r == ' ' {
			word[i] = '_'
		}
	}
	return word
}

// allowed returns how many slips still leave two words alike.
func allowed(a, b []rune) int {
	switch n := max(len(a), len(b)); {
	case n <= 2:
		return 0
	case n <= 5:
		return 1
	case n <= 10:
		return 2
	}
	return 3
}

// distance is the optimal string alignment distance.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(old[j], row[j-1], old[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = old[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
