/* BiasedLock, on a processor whose stores wait in a buffer while later loads go ahead. One thread has the bias of
 * two locks, and takes each. Two others take one lock each, so one revocation may serve both.
 *
 * FAULT 1: there is no membarrier.
 * FAULT 2: a revoker that finds the token changed does not wait for that revocation to be complete. */
#define NONE 2

byte token = 1, revoked;  /* The owner's record. */
byte inside = NONE;       /* As other threads see it. */
chan buffer = [4] of { byte };

byte lockToken[2] = 1;
bool shared[2], mutex;
byte holders[2];

inline criticalSection(l) { holders[l]++; assert(holders[l] == 1); holders[l]-- }

active proctype memory() {
end:
  do :: buffer ? inside od
}

active proctype owner() {
  byte round, l, seen;
  do
  :: round < 3 ->
     round++;
     if :: l = 0 :: l = 1 fi;
     seen = lockToken[l];
     if
     :: token == seen -> /* enterByBias */
        buffer ! l;
        if :: token == seen -> criticalSection(l) :: else fi;
        buffer ! NONE
     :: else ->
        atomic { empty(buffer) && !shared[l] -> shared[l] = true };
        if :: lockToken[l] = token :: lockToken[l] = 0 fi; /* It may have earned the bias again. */
        criticalSection(l);
        shared[l] = false
     fi
  :: else -> break
  od
}

proctype revoker(byte l) {
  byte seen;
  atomic { !shared[l] -> shared[l] = true };
  seen = lockToken[l];
  if
  :: seen != 0 ->
     if
#if FAULT != 2
     :: revoked < seen ->
#else
     :: token == seen ->
#endif
        atomic { !mutex -> mutex = true };
        if
        :: token == seen ->
           token++;
#if FAULT != 1
           empty(buffer); /* membarrier */
#endif
           revoked = seen
        :: else
        fi;
        mutex = false
     :: else
     fi;
     inside != l;
     lockToken[l] = 0
  :: else
  fi;
  criticalSection(l);
  shared[l] = false
}

init { atomic { run revoker(0); run revoker(1) } }
