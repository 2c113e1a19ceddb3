; Weak tables and finalizers.
(define table (make-weak-table))
(define kept (map list (range 40)))
(map (lambda (key) (table-set! table key (* 2 (car key)))) kept)

(define (add-garbage i)
  (let ((key (list i)))
    (table-set! table key (cons key 'refers-back))))

(define revived ())
(define (doom name)
  (on-death (list name) (lambda (object) (set! revived (cons object revived))))
  ())

(define (main)
  (let ((extra (list 'extra)))
    (table-set! table extra "held")
    (for 0 200 add-garbage)
    (collect)
    (print (table-count table) (table-ref table extra) (table-ref table (list 1))))
  (print (fold + 0 (map (lambda (key) (table-ref table key)) kept)))
  (for 0 30 doom)
  (collect)
  (print (table-count table) (length revived) (fold + 0 (map car revived))))
