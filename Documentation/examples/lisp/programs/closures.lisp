; Closures, tail calls, strings and vectors.
(define (counter step)
  (let ((count 0))
    (lambda () (set! count (+ count step)))))
(define by-three (counter 3))
(by-three)

(define (fibonacci n)
  (if (< n 2) n (+ (fibonacci (- n 1)) (fibonacci (- n 2)))))

(define (even? n) (if (= n 0) #t (odd? (- n 1))))
(define (odd? n) (if (= n 0) () (even? (- n 1))))

(define (join numbers)
  (fold (lambda (n text) (string-append text (number->string n))) "" numbers))

(define squares (make-vector 0 ()))
(for 0 20000 (lambda (i) (vector-push! squares (list (* i i)))))

(define (main)
  (print (by-three) (by-three) (fibonacci 18) (even? 20001))
  (print (join (range 12)) (string-length (join (range 300))))
  (for 0 50 (lambda (i) (vector-set! squares (* i 400) (join (list i i)))))
  (vector-push! squares 'last)
  (vector-copy! squares 1 squares 0 9000)
  (collect)
  (let ((sample (make-vector 5 0)))
    (vector-copy! sample 0 squares 399 403)
    (print sample (vector-length squares) (vector-ref squares 20000))))
