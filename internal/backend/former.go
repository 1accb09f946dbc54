package backend

import (
	"maps"
	"net/url"
	"regexp"
	"strings"
)

var (
	// keyword matches one pair of a PostgreSQL connection string that is no URL.
	keyword         = regexp.MustCompile(`(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|\S*)`)
	isKeywordString = regexp.MustCompile(`(^|\s)(host|hostaddr|dbname|user|password)\s*=`)
	credentialQuery = regexp.MustCompile(`(?i)password|token|secret|sig(nature)?$|credential|api_?key|access_?key|auth`)
	postgresPlaces  = []string{"host", "hostaddr", "port", "dbname", "service"}
)

// withoutCredentials reduces a URL or a connection string to what it points at.
func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	switch isURL := err == nil && strings.Contains(address, "://"); {
	case isURL && strings.HasPrefix(u.Scheme, "postgres"):
		settings := url.Values{"host": {u.Hostname()}, "port": {u.Port()}, "dbname": {strings.TrimPrefix(u.Path, "/")}}
		maps.Copy(settings, u.Query())
		return postgresPlace(settings)
	case isURL:
		query := u.Query()
		maps.DeleteFunc(query, func(name string, _ []string) bool { return credentialQuery.MatchString(name) })
		u.User, u.RawQuery, u.Host = nil, query.Encode(), strings.ToLower(u.Host)
		return u.String()
	case isKeywordString.MatchString(address):
		return postgresPlace(keywords(address))
	}
	return address
}

// postgresPlace is the same for both spellings of a connection string.
func postgresPlace(settings url.Values) string {
	place := url.Values{}
	for _, name := range postgresPlaces {
		if value := settings.Get(name); value != "" && (name != "port" || value != "5432") {
			place.Set(name, value)
		}
	}
	return place.Encode()
}

func keywords(address string) url.Values {
	settings := url.Values{}
	for _, pair := range keyword.FindAllStringSubmatch(address, -1) {
		settings.Set(pair[1], strings.Trim(pair[2], "'"))
	}
	return settings
}

// CredentialsIn returns the secret parts of a URL or a connection string.
func CredentialsIn(address string) []string {
	var secrets []string
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		if password, ok := u.User.Password(); ok {
			secrets = append(secrets, password)
		}
		for name, values := range u.Query() {
			if credentialQuery.MatchString(name) {
				secrets = append(secrets, values...)
			}
		}
	} else if isKeywordString.MatchString(address) {
		secrets = keywords(address)["password"]
	}
	return secrets
}
