/* Tickets, pausing and the drain: Dispatcher.h, BackPressure.cpp and Drain.cpp. A chain of three stages passes
 * events on. Each has a capacity of 1, and runs one turn at a time. An atomic block is one hold of a queue's lock.
 * The drain begins when the last event has been accepted, and every event must be handled by its end.
 *
 * FAULT 1: a pause joins the waiting line with no look at the room that there is by then.
 * FAULT 2: the end of a pause issues no ticket.
 * FAULT 3: the drain trusts one look at each stage. */
#define STAGES 3
#define EVENTS 4
#define CAPACITY 1

byte waiting[STAGES], accepted[STAGES];
bool ticketOut[STAGES], running[STAGES], paused[STAGES];
bool scheduled[STAGES];  /* The executor has the ticket. */
bool inLine[STAGES];     /* The stage before waits for room in this one. */
byte handled;

inline takeTicket(s) {
  ticket = waiting[s] > 0 && !ticketOut[s] && !running[s] && !paused[s];
  ticketOut[s] = ticketOut[s] || ticket
}

inline passTicket(s) { d_step { scheduled[s] = scheduled[s] || ticket; ticket = false } }

inline enqueue(s) {
  atomic { waiting[s]++; accepted[s]++; takeTicket(s) };
  passTicket(s)
}

/* WaitingLine::serve, under the lock. */
inline serve(s) { wakes = inLine[s] && waiting[s] <= CAPACITY / 2; inLine[s] = inLine[s] && !wakes }

/* Wait::wake, after it. */
inline resume(s) {
  if
  :: wakes ->
     atomic {
       wakes = false;
       paused[s] = false;
#if FAULT != 2
       takeTicket(s)
#endif
     };
     passTicket(s)
  :: else
  fi
}

proctype stage(byte me) {
  bool ticket, wakes;
  byte batch;
end:
  do
  :: atomic { scheduled[me] -> scheduled[me] = false };
     atomic { /* beginTurn */
       assert(ticketOut[me] && !running[me]);
       ticketOut[me] = false;
       if
       :: !paused[me] && waiting[me] > 0 ->
          if :: batch = 1 :: batch = waiting[me] fi;
          waiting[me] = waiting[me] - batch;
          running[me] = true;
          serve(me)
       :: else
       fi
     };
     resume(me - 1);
     do
     :: batch > 0 ->
        batch--;
        if
        :: me == STAGES - 1 -> handled++
        :: else ->
           enqueue(me + 1);
           if
           :: waiting[me + 1] > CAPACITY && !paused[me] -> /* pauseCaller */
              paused[me] = true;
              atomic {
                inLine[me + 1] = true;
#if FAULT != 1
                serve(me + 1)
#endif
              };
              resume(me)
           :: else
           fi
        fi;
        if
        :: paused[me] -> atomic { waiting[me] = waiting[me] + batch; batch = 0 } /* putBack */
        :: else
        fi
     :: else -> break
     od;
     atomic { running[me] = false; takeTicket(me) }; /* endTurn */
     passTicket(me)
  od
}

#define RESTS(s) (!running[s] && !ticketOut[s] && !(paused[s] && waiting[s] > 0))

/* Stages are looked at in the order of their start, which here is against the flow. A look that finds one busy
 * is only repeated later, so it waits instead. */
inline look(count) {
  atomic { RESTS(2) -> count = accepted[2] };
  atomic { RESTS(1) -> count = count + accepted[1] };
  atomic { RESTS(0) -> count = count + accepted[0] }
}

init {
  bool ticket;
  byte first, second;
  atomic { run stage(0); run stage(1); run stage(2) };
  do
  :: accepted[0] < EVENTS -> enqueue(0)
  :: else -> break
  od;
  do
  :: look(first);
#if FAULT != 3
     look(second);
#else
     second = first;
#endif
     if :: first == second -> break :: else fi
  od;
  assert(handled == EVENTS)
}
