; A worker that would never end is interrupted.
(define spinner
  '(begin (define (spin) (spin))
          (send 0 (try (lambda () (send 0 "spinning") (spin)) error-message))))

(define (main)
  (let ((worker (spawn spinner)))
    (print (receive))
    (print (if (interrupt (+ worker 1)) "somebody" "nobody"))
    (interrupt worker)
    (print (receive))))
