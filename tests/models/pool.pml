/* The shared pool's protocols for waking, stealing, resting, setting aside and stopping: Scheduler.cpp and
 * SharedPool.cpp, under the same names. There are two seats and three threads, and the width is 1.
 *
 * The monitor's ticks and a busy worker's look at the shared queue would hide a lost wake-up, so both are left
 * out, and a task may wait for all that the sender submits. A lost wake-up is then a deadlock. Polling and naps
 * are left out too: they are ways to rest and to search.
 *
 * FAULT 1: a worker rests with no last look at the shared queue.
 * FAULT 2: a searcher that has stolen a task passes no wake-up on.
 * FAULT 3: a worker that is set aside keeps its own tasks.
 * FAULT 4: a long call leaves its worker counted as cheap.
 * FAULT 5: the stop wakes nobody. */
#define WORKERS 3
#define SUBMITTED 2
#define NOBODY 255

mtype = { Absent, Idle, Woken, Active, SetAside };
mtype state[WORKERS] = Absent;
bool woken[WORKERS], searches[WORKERS], cheap[WORKERS];
byte own[WORKERS];        /* Tasks that a handler has made runnable. */
byte shared, sharedOwn;   /* In the shared queue: the sender's tasks, and those that workers have given up. */
byte freeSeats = 2, searching, cheapWorkers;
bool lock, workerWanted, stopping;
byte begun, unfinished = SUBMITTED;
bool spawned, blocked, computed;

#define WAITING (shared + sharedOwn)
#define SEATED(w) (state[w] == Woken || state[w] == Active)
#define TOO_WIDE (cheap[me] && cheapWorkers > 1)

inline acquire() { atomic { !lock -> lock = true } }

inline release() {
  lock = false;
  if
  :: toWake != NOBODY -> d_step { woken[toWake] = true; toWake = NOBODY }
  :: else
  fi
}

inline setCheap(value) {
  if
  :: SEATED(me) && cheap[me] != value -> cheap[me] = value; cheapWorkers = cheapWorkers + (value -> 1 : -1)
  :: else
  fi
}

inline unseat(next) {
  setCheap(false);
  freeSeats = freeSeats + SEATED(me);
  state[me] = next
}

inline seatAsSearcher(w) { state[w] = Woken; freeSeats--; searches[w] = true; searching++ }

inline stopSearching() { searching = searching - searches[me]; searches[me] = false }

inline wakeOne() {
  if
  :: state[0] == Idle -> toWake = 0
  :: state[1] == Idle -> toWake = 1
  :: state[2] == Idle -> toWake = 2
  :: else
  fi;
  if
  :: toWake != NOBODY -> seatAsSearcher(toWake)
  :: else
  fi
}

#define NEEDS_WORKER (WAITING > searching && freeSeats > 0 && cheapWorkers == 0)

inline recruit() {
  atomic {
    if
    :: NEEDS_WORKER -> wakeOne(); workerWanted = workerWanted || toWake == NOBODY
    :: else
    fi
  }
}

inline giveUpOwn() { sharedOwn = sharedOwn + own[me]; own[me] = 0 }

inline runTask() {
  if
  :: skip
  :: atomic { !spawned -> spawned = true; unfinished = unfinished + 2 };
     if
     :: state[me] == Active ->
        own[me] = own[me] + 2;
        if
        :: skip
        :: acquire(); /* askForHelp */
           atomic { if :: freeSeats > 0 && searching == 0 -> wakeOne() :: else fi };
           release()
        fi
     :: else -> acquire(); sharedOwn = sharedOwn + 2; recruit(); release()
     fi
  fi;
  if
  :: skip
  :: atomic { !blocked -> blocked = true }; /* It blocks until every other task is done. */
     acquire(); /* setAside */
     atomic {
#if FAULT != 3
       giveUpOwn();
#endif
       unseat(SetAside)
     };
     recruit();
     release();
     unfinished == 1;
     acquire(); /* rejoin */
     atomic { if :: freeSeats > 0 -> freeSeats--; state[me] = Active :: else fi; release() }
  :: atomic { !computed -> computed = true }; /* It computes until the sender's tasks have all begun. */
     if
     :: own[me] > 0 || cheap[me] -> /* expectLongTurn */
        acquire();
        atomic {
          giveUpOwn();
#if FAULT != 4
          setCheap(false)
#endif
        };
        recruit();
        release()
     :: else
     fi;
     begun == SUBMITTED
  fi;
  unfinished--
}

inline endSlice() {
  acquire();
  atomic {
    if :: state[me] == SetAside && freeSeats > 0 -> freeSeats--; state[me] = Active :: else fi;
    if :: true -> setCheap(true) :: true -> setCheap(false) fi;
    if :: state[me] != Active || TOO_WIDE -> giveUpOwn(); unseat(SetAside) :: else fi
  };
  recruit();
  release()
}

inline search() {
  if
  :: WAITING > 0 -> /* takeShared */
     acquire();
     atomic {
       if
       :: shared > 0 -> shared--; begun++; found = true; stopSearching()
       :: sharedOwn > 0 -> sharedOwn--; found = true; stopSearching()
       :: else
       fi
     };
     recruit();
     release()
  :: else
  fi;
  atomic { /* steal */
    if
    :: !found && SEATED((me + 1) % WORKERS) && own[(me + 1) % WORKERS] > 0 -> own[(me + 1) % WORKERS]--; found = true
    :: !found && SEATED((me + 2) % WORKERS) && own[(me + 2) % WORKERS] > 0 -> own[(me + 2) % WORKERS]--; found = true
    :: else
    fi
  };
  if
  :: found && searches[me] -> /* endSearch */
     d_step { stopSearching() };
#if FAULT != 2
     if :: WAITING > 0 -> acquire(); recruit(); release() :: else fi
#endif
  :: else
  fi
}

proctype worker(byte me) {
  byte toWake = NOBODY;
  bool found;
resume:
  acquire();
  atomic { state[me] = Active; release() };
look:
  if :: state[me] == Active -> search() :: else fi;
  if
  :: found ->
     do
     :: atomic { found -> found = false };
        runTask();
        if :: state[me] == Active :: endSlice() fi;
        atomic { if :: own[me] > 0 -> own[me]--; found = true :: else fi }
     :: else -> goto look
     od
  :: atomic { !found && state[me] == Active && !searches[me] -> searches[me] = true; searching++ }; /* chooseWait */
     goto look
  :: !found
  fi;
  acquire(); /* rest */
  d_step { stopSearching() };
#if FAULT != 1
  if :: state[me] == Active && WAITING > 0 && !TOO_WIDE -> release(); goto look :: else fi;
#endif
  d_step { assert(own[me] == 0); unseat(Idle) };
#if FAULT != 1
  recruit();
#endif
  release();
  if
  :: stopping
  :: else -> atomic { woken[me] -> woken[me] = false }; if :: !stopping -> goto resume :: else fi
  fi
}

active proctype monitor() {
  byte toWake = NOBODY;
  atomic { seatAsSearcher(0); run worker(0); seatAsSearcher(1); run worker(1) };
  do
  :: workerWanted ->
     acquire(); /* lacksWorker */
     atomic {
       workerWanted = false;
       if
       :: NEEDS_WORKER ->
          wakeOne();
          if :: toWake == NOBODY && state[2] == Absent -> seatAsSearcher(2); run worker(2) :: else fi
       :: else
       fi
     };
     release()
  :: stopping -> break
  od
}

active proctype sender() {
  byte toWake = NOBODY;
  byte sent;
  do
  :: sent < SUBMITTED -> acquire(); d_step { shared++; sent++ }; recruit(); release()
  :: else -> break
  od;
  unfinished == 0;
  stopping = true;
#if FAULT != 5
  woken[0] = true; woken[1] = true; woken[2] = true
#endif
}
