package runtime

// divideComplex scales by the divisor's larger part, as Smith showed, and treats infinities as C99's Annex G does.
func divideComplex(a, b, c, d float64) (re, im float64) {
	if abs(c) >= abs(d) {
		ratio := d / c
		scale := c + ratio*d
		re, im = (a+b*ratio)/scale, (b-a*ratio)/scale
	} else {
		ratio := c / d
		scale := d + ratio*c
		re, im = (a*ratio+b)/scale, (b*ratio-a)/scale
	}
	if re == re || im == im {
		return re, im
	}
	largest := 1e308
	infinity := largest * largest
	switch {
	case c == 0 && d == 0 && (a == a || b == b):
		return copysign(infinity, c) * a, copysign(infinity, c) * b
	case (abs(a) == infinity || abs(b) == infinity) && abs(c) < infinity && abs(d) < infinity:
		a, b = signOfInfinity(a), signOfInfinity(b)
		return infinity * (a*c + b*d), infinity * (b*c - a*d)
	case (abs(c) == infinity || abs(d) == infinity) && abs(a) < infinity && abs(b) < infinity:
		c, d = signOfInfinity(c), signOfInfinity(d)
		return 0 * (a*c + b*d), 0 * (b*c - a*d)
	}
	return re, im
}

// signOfInfinity is one for an infinity and zero for anything else, with its sign.
func signOfInfinity(x float64) float64 {
	if abs(x) > 1.7976931348623157e308 {
		return copysign(1, x)
	}
	return copysign(0, x)
}
