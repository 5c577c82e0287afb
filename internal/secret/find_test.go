package secret

import (
	"slices"
	"strings"
	"testing"
)

const jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl"

func TestSensitiveNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: "pwd otp csrf _csrf X-XSRF-TOKEN Authorization X-Api-Key apikey apiKey key user[password] X-Auth sig " +
			"PHPSESSID connect.sid DB_PASS newPin client_secret X-Functions-Key totp app:sess",
		false: "keyword author Idempotency-Key Sec-WebSocket-Key Access-Control-Allow-Credentials token_type " +
			"AuthenticationError max_tokens sort_key " +
			"passenger design shipping inside version X-App-Version Content-Type",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsSensitive(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestCredentialsAreFoundInEveryKindOfBody(t *testing.T) {
	for body, want := range map[string]string{
		`user=ann&password=open sesame&x=1`:                                        "open sesame",
		`user%5Bpwd%5D=a%40b1`:                                                     "a%40b1",
		`{"user": {"otp": 123456, "has_token": "true"}}`:                           "123456",
		`{"tokens": ["a\"b c"]}`:                                                   `a\"b c`,
		`{"query": "{ login(password: \"abcd\") }"}`:                               "abcd",
		`{"payload": "{\"csrf\":\"abcd\"}"}`:                                       "abcd",
		`{"x": "` + jwt + `"}`:                                                     jwt,
		`<a:Password>abcd</a:Password>`:                                            "abcd",
		`<input name="_csrf" value="abcd">`:                                        "abcd",
		"--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\nabcd\r\n--b--": "abcd",
	} {
		got := Values(InBody([]byte(body)))
		if !slices.Contains(got, want) || slices.Contains(got, "ann") || slices.Contains(got, "true") {
			t.Errorf("%q gave %q", body, got)
		}
	}
}

func TestCredentialsAreFoundInHeaders(t *testing.T) {
	for line, want := range map[string]string{
		"Authorization: Basic YW5uOnNlc2FtZQ==":                "sesame",
		"Authorization: ApiKey abcd":                           "abcd",
		`Cookie: a=1; sid="abcd"`:                              "abcd",
		"Sec-WebSocket-Protocol: graphql-transport-ws, " + jwt: jwt,
		"Sec-WebSocket-Protocol: access_token, abcd-1234":      "abcd-1234",
		"X-User: " + jwt:                                       jwt,
		"Referer: http://h/?token=abcd&page=2":                 "abcd",
	} {
		name, value, _ := strings.Cut(line, ":")
		got := Values(InHeader(name, value))
		if !slices.Contains(got, want) || slices.Contains(got, "graphql-transport-ws") {
			t.Errorf("%q gave %q", line, got)
		}
	}
	if got := InHeader("Cookie", "theme=dark; app_version=3f9a8b7c"); got != nil {
		t.Errorf("plain cookies gave %q", got)
	}
	if got := InHeader("Sec-WebSocket-Protocol", "v12.stomp, actioncable-v1-json, ocpp1.6, ocpp2.0.1"); got != nil {
		t.Errorf("plain subprotocols gave %q", got)
	}
}

func TestCredentialsAreFoundInCommands(t *testing.T) {
	for command, want := range map[string]string{
		`kubectl --token=abc1 get events -w`:                 "abc1",
		`kubectl --token "abc 2" get events`:                 "abc 2",
		`PGPASSWORD='a;b3' psql -c listen`:                   "a;b3",
		`curl -N -H 'Authorization: Bearer abc4' "$URL"`:     "abc4",
		`curl -u ann:abc5 https://logs.example.com`:          "abc5",
		`curl https://ann:abc6@logs.example.com`:             "abc6",
		`curl "https://logs.example.com?api_key=abc7&n=1"`:   "abc7",
		`kubectl --token="$TOKEN" logs -f deploy/token-mint`: "",
		`docker run -u 1000:1000 logs | grep secret`:         "",
		`kubectl set image deploy/auth auth=shop:v2.0`:       "",
		`docker service update --image token-mint:v2.0 mint`: "",
	} {
		if got := strings.Join(InCommands(command), "|"); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
