;; SPDX-License-Identifier: MIT
;; Wraps many short-lived buffers from malloc in objects whose finalizers free them, as a binding to a C library
;; does. The last few hundred stay in use, and a weak table finds each wrapper by its number.
(use-modules (rnrs bytevectors) (system foreign))

(define libc (dynamic-link))
(define calloc (pointer->procedure '* (dynamic-func "calloc" libc) (list size_t size_t)))
(define free (dynamic-func "free" libc))

(define buffer-size 4096)
(define recent (make-vector 256 #f))
(define by-number (make-weak-value-hash-table))

(define (open-handle number)
  (let ((handle (calloc 1 buffer-size)))
    (set-pointer-finalizer! handle free)
    (bytevector-u32-native-set! (pointer->bytevector handle buffer-size) 2048 number)
    (hashv-set! by-number number handle)
    (vector-set! recent (modulo number (vector-length recent)) handle)))

(define (check-handle number)
  (let ((bytes (pointer->bytevector (hashv-ref by-number number) buffer-size)))
    (unless (= number (bytevector-u32-native-ref bytes 2048))
      (error "a buffer in use has changed" number))))

(let ((count (string->number (cadr (command-line)))))
  (do ((number 0 (+ number 1))) ((= number count))
    (open-handle number)
    (check-handle (max 0 (- number 200)))))
