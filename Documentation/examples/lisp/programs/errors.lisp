; Backtraces: as they were, after a redefinition, and when memory has run out.
(define (inner n)
  (+ 1 (quotient 100 n)))

(define (outer n)
  (list (inner n)))

(define (hoard all) (hoard (cons (make-vector 20000 0) all)))
(define (greedy) (list (hoard ())))

(define (endless n) (+ 1 (endless n)))

(define (main)
  (for 1 50 outer)
  (let ((failure (try (lambda () (outer 0)) (lambda (e) e))))
    (print-error failure)
    (define (inner n) n)
    (collect)
    (print-error failure))
  (for 0 2 (lambda (i) (try greedy (lambda (e) (if (= i 1) (print-error e)))) (collect)))
  (print (outer 5) (try (lambda () (endless 0)) error-message))
  (print (try (lambda () (missing)) error-message)))
