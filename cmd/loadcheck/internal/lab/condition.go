package lab

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

// condition is a part of a finding that can be checked: "502>0". It is written
// like a gate, but judges several runs together.
type condition struct {
	text   string
	figure Figure
	op     gate.Op
	limit  float64
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *condition) UnmarshalText(text []byte) error {
	figure, op, limit, err := gate.Split(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a condition: write a figure, one of == != < <= > >=, and a number", text)
	}
	c.text = figure + string(op) + limit
	c.op = op
	if err := c.figure.UnmarshalText([]byte(figure)); err != nil {
		return err
	}
	if span, err := time.ParseDuration(limit); err == nil && c.figure.isTime() {
		c.limit = span.Seconds()
		return nil
	}
	c.limit, err = strconv.ParseFloat(limit, 64)
	if err != nil || math.IsNaN(c.limit) {
		return fmt.Errorf("%q is not a condition: %q is not a number", text, limit)
	}
	return nil
}

// check judges runs together. It fails if any of them did not measure the
// figure, because an unknown value is not zero.
func (c condition) check(caseName string, trials []*Trial) Check {
	check := Check{Case: caseName, Expr: c.text}
	if cell := measure(c.figure, trials); cell != nil && cell.Runs == len(trials) {
		check.Value = &cell.Overall
		check.Held = c.op.Holds(cell.Overall, c.limit)
	}
	return check
}
