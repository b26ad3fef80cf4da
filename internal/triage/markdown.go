package triage

import "strings"

// fence returns more backticks than text has in a row.
func fence(text, least string) string {
	for strings.Contains(text, least) {
		least += "`"
	}
	return least
}

func code(text string) string {
	if strings.Contains(text, "`") {
		return fence(text, "`") + " " + text + " " + fence(text, "`")
	} else if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func fenced(language, text string) string {
	return fence(text, "```") + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence(text, "```")
}
