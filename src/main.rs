mod sys; fn main(){}
