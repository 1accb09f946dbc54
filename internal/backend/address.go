package backend

import (
	"net/url"
	"regexp"
	"slices"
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
	if err != nil || !strings.Contains(address, "://") {
		if !isKeywordString.MatchString(address) {
			return address
		}
		place := url.Values{}
		for _, pair := range keyword.FindAllStringSubmatch(address, -1) {
			if slices.Contains(postgresPlaces, pair[1]) {
				place.Set(pair[1], strings.Trim(pair[2], "'"))
			}
		}
		return place.Encode()
	}
	postgres := strings.HasPrefix(u.Scheme, "postgres")
	query := u.Query()
	for name := range query {
		if credentialQuery.MatchString(name) || postgres && !slices.Contains(postgresPlaces, name) {
			query.Del(name)
		}
	}
	if postgres {
		u.Scheme, u.Host = "postgres", strings.TrimSuffix(u.Host, ":5432")
	}
	u.User, u.RawQuery, u.Host = nil, query.Encode(), strings.ToLower(u.Host)
	return u.String()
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
		for _, pair := range keyword.FindAllStringSubmatch(address, -1) {
			if pair[1] == "password" {
				secrets = append(secrets, strings.Trim(pair[2], "'"))
			}
		}
	}
	return secrets
}
