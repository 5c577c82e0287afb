package scenarios_test

import (
	"reflect"
	"testing"

	"github.com/loadcheck/loadcheck/scenarios"
)

func TestTheDefaultStatusTypedOutLeavesALoginItsRedirect(t *testing.T) {
	in := scenario("login: [{path: /login}]\nrequests: [{path: /me}]")
	in.flags = []string{"expect-status=2xx"}
	if status := in.config(t).Users.Login[0].Expect.Status; !status.IsZero() {
		t.Errorf("the login expects %v", status)
	}
}

func TestADefaultThatIsTypedOutChangesNothing(t *testing.T) {
	deploy := setup{url: "http://h", flags: []string{"deploy=true", "dur=1m", "stream=/events"}}
	_, want, err := deploy.load(t)
	if err != nil {
		t.Fatal(err)
	}
	tried := 0
	for _, o := range scenarios.New(nil).Options.All() {
		// The zero value of the one stands for 2xx, and a time that is given for the deploy is kept.
		if o.Value.Default == "" || o.Name == "expect-status" || o.Name == "deploy-at" {
			continue
		}
		tried++
		typed := deploy
		typed.flags = append([]string{o.Name + "=" + o.Value.Default}, deploy.flags...)
		if _, got, err := typed.load(t); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("--%s %s: %v\n got %+v\nwant %+v", o.Name, o.Value.Default, err, got.Load, want.Load)
		}
	}
	if tried < 15 {
		t.Errorf("only %d options have a default", tried)
	}
}
