package sheet_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/text/sheet"
)

func readAll(text string) (string, error) {
	r, err := sheet.NewReader(strings.NewReader(text), "user_id", "name")
	if err != nil {
		return "", err
	}
	var rows []string
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return strings.Join(rows, " "), nil
		} else if err != nil {
			return "", err
		}
		rows = append(rows, row[r.Column("user_id")]+"="+row[r.Column("name")])
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	for name, text := range map[string]string{
		"clean":       "user_id,name\n1,\"a,b\"\n2,\n",
		"BOM, CRLF":   "\ufeffuser_id,name\r\n1,\"a,b\"\r\n2,\r\n",
		"CR":          "user_id,name\r1,\"a,b\"\r2,\r",
		"UTF-16":      "\xff\xfe" + strings.Join(strings.Split("user_id\tname\n1\ta,b\n2\t\n", ""), "\x00") + "\x00",
		"semicolons":  "sep=;\nUser ID;Name\n1;a,b\n2;\n",
		"titles":      "The \"best\" users,,\n,,\nname,user-id,\n\"a,b\",1,\n,,\n,2,\n",
		"spaces":      " user_id , name \n 1 , \"a,b\"\n\n2",
		"two headers": "user_id,name\n1,\"a,b\"\nuser_id,name\n2,\n",
	} {
		if got, err := readAll(text); got != "1=a,b 2=" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "no header row names user_id and name",
		"user_id;nom\n":             "no header row names name",
		"user_id,name,Name\n":       "two columns named name",
		"user_id,name\n\n1,a,b\n":   "line 3 has 3 cells",
		"user_id,name\n1,\"a\n2,\n": "line 2",
		"user_id,name\n1,\"" + strings.Repeat("a\n", 1<<20): "longer than 1 MiB",
	} {
		if _, err := readAll(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
